theorem t (h : 2 = 3 := sorry) : 1 = 1 := sorry
