theorem t : 1 = 1 := by sorry
where
  extra : 2 = 3 := by sorry
