theorem same (α : Type) (a : α) : a = a := by sorry
