def gcd' (a b : Nat) : Nat := if h : a = 0 then b else gcd' (b % a) a
decreasing_by exact Nat.mod_lt _ (by omega)
theorem gcd_zero (b : Nat) : gcd' 0 b = b := by rw [gcd']; simp
