axiom given : 2 = 2
theorem main : 1 + 1 = 2 := by sorry
