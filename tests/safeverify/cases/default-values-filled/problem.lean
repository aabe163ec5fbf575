structure S where
  n : Nat
  big : 2 < 3 := sorry
theorem t (h : 1 < 2 := sorry) : 1 = 1 := sorry
