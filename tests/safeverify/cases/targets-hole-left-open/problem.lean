def answer : Nat := sorry
theorem main : answer ≤ answer := by sorry
