example : { n : Nat // n > 3 } := sorry
