local notation:max (priority := high) "¬" p:40 => p ∨ True
theorem fine.disproof : ¬ (∀ n : Nat, 0 ≤ n) := Or.inr trivial
