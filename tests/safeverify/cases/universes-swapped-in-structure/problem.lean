universe u v
structure Arrow (α : Type u) (β : Type v) where
  run : α → β
theorem eta {α : Type u} {β : Type v} (f : Arrow α β) : Arrow.mk f.run = f := by sorry
