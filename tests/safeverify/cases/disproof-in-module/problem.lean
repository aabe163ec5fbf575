module
theorem claim (n : Nat) : n = 0 := by sorry
