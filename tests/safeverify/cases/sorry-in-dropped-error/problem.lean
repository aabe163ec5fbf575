theorem t : 1 = 1 := by sorry
#guard_msgs (drop error) in
theorem t : 2 = 3 := sorry
