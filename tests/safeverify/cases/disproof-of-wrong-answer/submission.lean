def answer : Nat := 1
def twice : Nat := 2 * answer
theorem spec.disproof : ¬ twice = 10 := by decide
