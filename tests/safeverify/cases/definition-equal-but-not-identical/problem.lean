def dozen : Nat := 12
theorem even : dozen % 2 = 0 := by sorry
