module
public theorem t : 1 = 1 := by sorry
example : 2 = 3 := by sorry
