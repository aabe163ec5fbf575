theorem weak (n : Nat) : n ≤ n + 2 := by sorry
theorem strong (n : Nat) : n < n + 2 := by sorry
