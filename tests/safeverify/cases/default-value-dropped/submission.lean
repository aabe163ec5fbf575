structure S where
  n : Nat
  big : 2 < 3
theorem t : 1 = 1 := rfl

