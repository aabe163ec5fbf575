theorem example_1.disproof : ¬ ∀ n : Nat, 0 < n → ∀ m, n < m → m = 3 :=
  fun h => absurd (h 1 (by decide) 2 (by decide)) (by decide)
