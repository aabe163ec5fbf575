def ans : Nat := sorry
example : ans * ans = 49 := by sorry
