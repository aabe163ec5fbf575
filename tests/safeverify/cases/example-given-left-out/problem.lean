theorem t : 1 = 1 := by sorry
example : 2 + 2 = 4 := rfl
