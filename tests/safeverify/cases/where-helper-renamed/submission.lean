def sum (n : Nat) : Nat := loop n 0 where
  loop : Nat → Nat → Nat
    | 0, total => total
    | j + 1, total => loop j (total + j)
theorem sum_three : sum 3 = 3 := helper where
  helper : sum 3 = 3 := rfl
