theorem given : 2 = 2 := rfl
theorem main : 1 + 1 = 2 := by sorry
