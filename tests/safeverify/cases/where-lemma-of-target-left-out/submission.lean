theorem t : 1 = 1 := rfl
where
  extra : 2 = 3 := by sorry
