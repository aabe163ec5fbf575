def Even' (n : Nat) : Prop := n % 2 = 0
theorem four (n : Nat) (h : n > 3) : Even' 4 ∧ n ≠ 0 := by sorry
