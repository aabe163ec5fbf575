def ans : Nat := 7
example : ans * ans = 49 := by rfl
