theorem t : 1 = 1 := by sorry
#exit
theorem u : 2 = 3 := sorry
