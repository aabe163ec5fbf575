def answer : Int := -1
theorem spec : answer + 1 = 0 := rfl
