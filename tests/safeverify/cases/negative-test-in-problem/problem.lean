#guard_msgs (drop error) in
example : 2 = 3 := by decide
theorem t : 1 = 1 := by sorry
