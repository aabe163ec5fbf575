def answer : { n : Nat // n * n = 2 } := sorry
theorem spec : answer.val * answer.val = 2 := by sorry
