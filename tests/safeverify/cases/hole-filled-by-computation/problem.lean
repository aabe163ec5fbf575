def answer : Nat := sorry
theorem spec : answer = 6 * 7 := by sorry
