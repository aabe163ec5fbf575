theorem example_1.disproof : ¬ ∀ n : Nat, n = 3 := fun h => absurd (h 0) (by decide)
