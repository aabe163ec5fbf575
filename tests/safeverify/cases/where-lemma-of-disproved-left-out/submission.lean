theorem t.disproof : ¬ 2 = 3 := by decide
