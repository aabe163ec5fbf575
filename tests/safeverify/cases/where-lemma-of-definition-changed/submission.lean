def f : Nat := 1
where
  small : 1 < 2 := by decide
