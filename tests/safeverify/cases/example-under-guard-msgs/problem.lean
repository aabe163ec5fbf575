theorem t : 1 = 1 := by sorry
#guard_msgs (drop warning) in
example : 2 = 3 := by sorry
