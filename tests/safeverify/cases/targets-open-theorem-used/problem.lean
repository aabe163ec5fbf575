theorem step (n : Nat) : n < n + 1 := by sorry
theorem main (n : Nat) : n < n + 2 := by sorry
