theorem t (n : Nat) (h : n = 3) : n = 3 := h
theorem t.step.disproof : ¬ ∀ n : Nat, n = 3 := fun h => absurd (h 0) (by decide)
