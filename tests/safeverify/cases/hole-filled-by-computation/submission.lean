def answer : Nat := 6 * 7
theorem spec : answer = 6 * 7 := rfl
