def Small (n : Nat) : Prop := n < 3
instance (n : Nat) : Decidable (Small n) := Nat.decLt n 3
theorem simple : Small 1 := by sorry
