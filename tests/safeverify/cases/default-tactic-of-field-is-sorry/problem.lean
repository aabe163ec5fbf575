structure S where
  big : 2 < 3 := by sorry
theorem t : 1 = 1 := by sorry
