axiom f : Nat → Nat
axiom f_pos (n : Nat) : 0 < f n
theorem vanishes.disproof (h : ∃ n, f n = 0) : False := by
  obtain ⟨n, h⟩ := h
  have := f_pos n
  omega
