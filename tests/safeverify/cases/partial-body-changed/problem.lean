partial def climb (n : Nat) : Nat := if n > 9 then n else climb (n + 1)
theorem same : climb 1 = climb 1 := by sorry
