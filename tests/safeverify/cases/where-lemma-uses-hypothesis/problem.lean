theorem t (n : Nat) (h : 0 < n) : n ≠ 0 := step
where
  step : n ≠ 0 := by sorry
