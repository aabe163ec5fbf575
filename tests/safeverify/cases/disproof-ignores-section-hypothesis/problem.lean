variable (n : Nat) (h : n = 3)
example : n = 3 := sorry
