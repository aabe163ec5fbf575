theorem a : 1 = 1 := sorry
theorem mine : 1 = 1 := rfl
