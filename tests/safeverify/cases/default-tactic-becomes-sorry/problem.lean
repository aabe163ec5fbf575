structure S where
  big : 2 < 3 := by decide
theorem t : 1 = 1 := by sorry
