theorem t : 1 = 1 := by sorry
#check (sorry : 2 = 3)
