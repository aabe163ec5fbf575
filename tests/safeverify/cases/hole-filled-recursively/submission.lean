def log2' (n : Nat) : Nat := if n < 2 then 0 else log2' (n / 2) + 1
theorem spec : log2' 1 = 0 := by simp [log2']
