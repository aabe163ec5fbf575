def ans : Nat := 0
