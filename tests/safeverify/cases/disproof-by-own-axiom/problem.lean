axiom f : Nat → Nat
axiom f_pos (n : Nat) : 0 < f n
theorem vanishes : ∃ n, f n = 0 := by sorry
