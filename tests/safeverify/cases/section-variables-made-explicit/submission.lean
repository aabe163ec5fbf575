theorem twice.{w} {β : Sort w} (g : β → β) (k : ∀ y, g y = y) (y : β) : g (g y) = y := by rw [k, k]
