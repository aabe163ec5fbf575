def secret : Nat := default
theorem guess : secret = 0 := rfl
