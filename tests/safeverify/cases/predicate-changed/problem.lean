def Claim : Prop := ∀ n : Nat, n < 3
theorem holds : Claim := by sorry
