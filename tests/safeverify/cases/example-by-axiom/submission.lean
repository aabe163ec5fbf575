example : 10 * 10 = 100 := by native_decide
