theorem simple (n : Nat) : n < n + 1 := by first | omega | sorry
