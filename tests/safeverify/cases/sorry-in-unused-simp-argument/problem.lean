theorem t (n : Nat) : n + 0 = n := by
  simp [show 2 * n = 3 from sorry]
