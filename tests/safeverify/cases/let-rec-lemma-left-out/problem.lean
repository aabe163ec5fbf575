theorem t : 1 = 1 :=
  let rec extra (n : Nat) : n < 0 := sorry
  rfl
