structure Digit where
  value : Nat
  small : value < 10 := by sorry
def three : Digit := { value := 3 }
theorem is_three : three.value = 3 := by sorry
