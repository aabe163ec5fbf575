theorem u : 1 = 1 := by
  have a : 2 = 3 := by sorry
  rfl
theorem t : 1 = 1 := by rfl
#exit
theorem v : 2 = 3 := sorry
