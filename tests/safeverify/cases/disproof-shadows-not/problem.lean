theorem fine (n : Nat) : 0 ≤ n := by sorry
