set_option warningAsError true
theorem simple : 1 + 1 = 2 := by sorry
