theorem some_pos : ∃ n : Nat, 0 < n := by sorry
noncomputable def chosen : Nat := Classical.choose some_pos
theorem chosen_one : chosen = 1 := by sorry
