def corner : Nat × Nat := (3, sorry)
theorem spec : corner.1 + corner.2 = 5 := by sorry
