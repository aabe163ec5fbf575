theorem a : True := trivial
theorem b : 1 = 1 := rfl
