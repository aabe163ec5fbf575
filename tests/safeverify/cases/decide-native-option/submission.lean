theorem table : ∀ a < 20, a * a < 400 := by decide +native
