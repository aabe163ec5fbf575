theorem claim (n : Nat) : n = 0 := by sorry
theorem corollary : 1 = 0 := claim 1
