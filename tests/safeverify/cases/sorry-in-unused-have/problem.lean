theorem t : 1 = 1 := by
  have a : 2 = 3 := by sorry
  have b := a.symm
  rfl
