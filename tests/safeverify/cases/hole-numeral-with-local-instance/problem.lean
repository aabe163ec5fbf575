def answer : Nat := sorry
theorem spec : answer = (List.range 10).sum := by sorry
