def Small (n : Nat) : Prop := n < 3
noncomputable instance (n : Nat) : Decidable (Small n) := Classical.propDecidable _
theorem simple : Small 1 := Nat.le_succ 2
