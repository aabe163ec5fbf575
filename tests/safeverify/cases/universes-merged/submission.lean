theorem const_eq.{u} {α β : Type u} (a : α) (b : β) : (fun _ => a) b = a := rfl
