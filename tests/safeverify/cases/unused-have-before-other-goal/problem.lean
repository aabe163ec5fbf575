theorem t : True ∧ ∀ n : Nat, n = n := by
  constructor
  · have h : 2 = 3 := sorry
    trivial
  · intro n
    sorry
