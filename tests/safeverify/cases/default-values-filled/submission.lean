structure S where
  n : Nat
  big : 2 < 3 := of_decide_eq_true rfl
theorem t (h : 1 < 2 := of_decide_eq_true rfl) : 1 = 1 := rfl
