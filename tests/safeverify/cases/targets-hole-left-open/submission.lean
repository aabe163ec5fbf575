def answer : Nat := sorry
theorem main : answer ≤ answer := Nat.le_refl _
