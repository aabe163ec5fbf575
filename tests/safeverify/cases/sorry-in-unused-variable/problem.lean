variable (h : 2 = 3 := sorry)
theorem t : 1 = 1 := by sorry
