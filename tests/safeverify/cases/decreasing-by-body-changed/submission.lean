def steps (n : Nat) : Nat := if h : n < 2 then 0 else steps (n / 2) + 2
termination_by n
decreasing_by omega
theorem steps_two : steps 2 = 2 := by simp [steps]
