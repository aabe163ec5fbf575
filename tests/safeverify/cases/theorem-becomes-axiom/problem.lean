theorem hard (n : Nat) : n ^ 5 % 10 = n % 10 := by sorry
