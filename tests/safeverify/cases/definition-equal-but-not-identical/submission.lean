def dozen : Nat := 6 + 6
theorem even : dozen % 2 = 0 := rfl
