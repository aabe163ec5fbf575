def answer : Nat := sorry
def twice : Nat := 2 * answer
theorem spec : twice = 10 := by sorry
