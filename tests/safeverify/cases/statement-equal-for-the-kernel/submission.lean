def Even' (n : Nat) : Prop := n % 2 = 0
abbrev Nonzero (n : Nat) : Prop := n = 0 → False
theorem four {n : Nat} (h : 3 < n) : 4 % 2 = 0 ∧ Nonzero n := ⟨rfl, by intro; omega⟩
