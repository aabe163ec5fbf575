theorem t (n : Nat) : n + 0 = n := by
  have a : 1 = 1 := sorry
  obtain b : 2 = 2 := sorry
  replace a : 3 = 3 := by sorry
  obtain ⟨k, c⟩ : ∃ k, k = n := sorry
  have d : ∀ m : Nat, m = m := by
    intro m
    sorry
  cases n <;> sorry
