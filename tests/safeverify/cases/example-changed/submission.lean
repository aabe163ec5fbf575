theorem t : 1 = 1 := rfl
example : 2 = 2 := by rfl
