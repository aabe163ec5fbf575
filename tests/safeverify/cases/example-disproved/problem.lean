example : 2 = 3 := by sorry
