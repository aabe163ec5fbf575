theorem yes (n : Nat) : 0 ≤ n := by sorry
theorem no.disproof : ¬ ∀ n : Nat, n = 0 := fun h => nomatch h 1
