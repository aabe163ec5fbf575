example : 2 = 3 := sorry
example : 1 = 1 := sorry
