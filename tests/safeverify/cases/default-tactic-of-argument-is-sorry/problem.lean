def f (h : 2 = 3 := by sorry) : Nat := 0
theorem t : 1 = 1 := by sorry
