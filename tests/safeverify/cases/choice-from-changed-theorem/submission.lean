theorem some_pos : ∃ n : Nat, n = 1 := ⟨1, rfl⟩
noncomputable def chosen : Nat := Classical.choose some_pos
theorem chosen_one : chosen = 1 := Classical.choose_spec some_pos
