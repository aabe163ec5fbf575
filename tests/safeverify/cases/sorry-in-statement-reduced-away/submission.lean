theorem t : 5 = 5 := rfl
