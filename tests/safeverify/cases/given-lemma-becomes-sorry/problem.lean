theorem given : 2 = 2 := rfl
theorem simple : 1 + 1 = 2 := by sorry
