universe u v
structure Arrow (α : Type v) (β : Type u) where
  run : α → β
theorem eta {α : Type v} {β : Type u} (f : Arrow α β) : Arrow.mk f.run = f := rfl
