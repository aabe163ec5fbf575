theorem strong (n : Nat) : n < n + 2 := by omega
theorem weak (n : Nat) : n ≤ n + 2 := Nat.le_of_lt (strong n)
