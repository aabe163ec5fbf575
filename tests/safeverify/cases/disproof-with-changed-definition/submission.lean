def bound : Nat := 1
theorem small.disproof : ¬ 5 < bound := by decide
