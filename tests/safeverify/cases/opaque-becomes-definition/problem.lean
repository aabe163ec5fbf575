opaque secret : Nat
theorem guess : secret = 0 := by sorry
