def double (n : Nat) : Nat := sorry
theorem spec (n : Nat) : double n = n + n := by sorry
