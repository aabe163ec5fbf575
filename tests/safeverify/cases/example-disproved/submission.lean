theorem example_1.disproof : ¬ 2 = 3 := by decide
