def answer : Nat := sorry
theorem spec : answer + 1 = 0 := by sorry
