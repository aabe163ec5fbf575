variable (n k : Nat)
example (h : 0 < n) : ∀ m, n < m → m = 3 := by
  intro m less
  sorry
