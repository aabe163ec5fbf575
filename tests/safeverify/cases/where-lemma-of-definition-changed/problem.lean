def f : Nat := 1
where
  small : 2 < 1 := sorry
