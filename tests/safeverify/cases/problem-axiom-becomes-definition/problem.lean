axiom f : Nat → Nat
theorem f_one : f 1 = 0 := by sorry
