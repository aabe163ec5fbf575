def holds : Prop := sorry
theorem spec : holds ↔ ∀ n : Nat, n < 2 ^ n := by sorry
