structure Point where
  x : Nat
instance : Add Point := sorry
theorem comm (p q : Point) : p + q = q + p := by sorry
