axiom f : Nat → Nat
axiom f_zero : ∀ n, f n = 0
theorem f_one : f 1 = 0 := f_zero 1
