universe u v
structure Box (α : Type u) where
  item : α
def apply' {α : Type u} {β : Type v} (f : α → β) (b : Box α) : β × α := (f b.item, b.item)
theorem apply_fst {α : Type u} {β : Type v} (f : α → β) (b : Box α) : (apply' f b).1 = f b.item := by
  sorry
