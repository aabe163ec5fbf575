structure Digit where
  value : Nat
  small : value < 10 := by decide
def three : Digit := { value := 3 }
theorem is_three : three.value = 3 := rfl
