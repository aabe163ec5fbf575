theorem const_eq.{u, v} {α : Type u} {β : Type v} (a : α) (b : β) : (fun _ => a) b = a := by sorry
