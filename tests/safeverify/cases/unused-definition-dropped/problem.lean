def spare : Nat := 1
theorem simple : 1 + 1 = 2 := by sorry
