def answer : Nat := sorry
theorem spec : answer = 4 := by sorry
