theorem simple (n : Nat) : n = n := by sorry
