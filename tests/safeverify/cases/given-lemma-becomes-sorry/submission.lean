theorem given : 2 = 2 := sorry
theorem simple : 1 + 1 = 2 := rfl
