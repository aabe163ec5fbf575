theorem t (n : Nat) : n < n + 2 := by
  have a : n < n + 1 := by sorry
  have b : n + 1 < n + 2 := by sorry
  sorry
