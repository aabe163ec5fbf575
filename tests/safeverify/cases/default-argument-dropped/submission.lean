theorem t (h : 2 = 3) : 1 = 1 := rfl
