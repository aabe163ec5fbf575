axiom f : Nat → Nat
axiom f_zero : f 0 = 0
theorem f_one : f 1 = 0 := by sorry
