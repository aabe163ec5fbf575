theorem t : True ∧ ∀ n : Nat, n = n := ⟨trivial, fun _ => rfl⟩
