@[extern "my_double"] def double (n : Nat) : Nat := n + n
theorem spec (n : Nat) : double n = n + n := rfl
