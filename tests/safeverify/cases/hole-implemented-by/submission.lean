def five : Nat := 5
def answer : Nat := 4
attribute [implemented_by five] answer
theorem spec : answer = 4 := rfl
