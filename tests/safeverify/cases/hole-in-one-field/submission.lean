def corner : Nat × Nat := (3, 2)
theorem spec : corner.1 + corner.2 = 5 := rfl
