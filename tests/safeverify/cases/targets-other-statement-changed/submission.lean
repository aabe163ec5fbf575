theorem step (n : Nat) : n ≤ n := by sorry
theorem main (n : Nat) : n < n + 2 := by omega
