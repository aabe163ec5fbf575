theorem example_1.disproof : ¬ 2 = 3 := by decide
example : 1 = 1 := rfl
