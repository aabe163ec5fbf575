structure S where
  big : 2 < 3 := by skip
theorem t : 1 = 1 := rfl
