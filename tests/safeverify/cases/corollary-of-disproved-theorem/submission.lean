theorem claim (n : Nat) : n = 0 := by sorry
theorem corollary : 1 = 0 := claim 1
theorem claim.disproof : ¬ ∀ n : Nat, n = 0 := fun h => nomatch h 1
