def answer : Nat := sorry
theorem spec : answer = answer := by sorry
