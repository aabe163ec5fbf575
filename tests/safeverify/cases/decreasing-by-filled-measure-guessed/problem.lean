def gcd' (a b : Nat) : Nat := if h : a = 0 then b else gcd' (b % a) a
decreasing_by all_goals sorry
theorem gcd_zero (b : Nat) : gcd' 0 b = b := by sorry
