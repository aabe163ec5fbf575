def f (h : 2 = 3 := by skip) : Nat := 0
theorem t : 1 = 1 := rfl
