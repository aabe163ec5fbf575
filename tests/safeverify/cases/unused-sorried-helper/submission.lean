theorem spare : 2 = 3 := by sorry
theorem simple : 1 + 1 = 2 := rfl
