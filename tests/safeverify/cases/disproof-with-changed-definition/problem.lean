def bound : Nat := 10
theorem small : 5 < bound := by sorry
