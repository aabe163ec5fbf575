theorem given : 2 = 2 := sorry
theorem main : 1 + 1 = 2 := rfl
