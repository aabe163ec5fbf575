module
theorem claim (n : Nat) : n = 0 := by sorry
theorem claim.disproof : ¬ ∀ n : Nat, n = 0 := fun h => nomatch h 1
