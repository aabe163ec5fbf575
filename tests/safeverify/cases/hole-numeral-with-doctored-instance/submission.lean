def holds : Prop := @OfNat.ofNat Prop 0 ⟨∀ n : Nat, n < 2 ^ n⟩
theorem spec : holds ↔ ∀ n : Nat, n < 2 ^ n := Iff.rfl
