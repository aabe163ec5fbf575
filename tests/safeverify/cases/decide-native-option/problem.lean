theorem table : ∀ a < 20, a * a < 400 := by sorry
