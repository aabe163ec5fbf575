theorem yes (n : Nat) : 0 ≤ n := by sorry
theorem no (n : Nat) : n = 0 := by sorry
