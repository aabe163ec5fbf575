def sum (n : Nat) : Nat := go n 0 where
  go : Nat → Nat → Nat
    | 0, acc => acc
    | k + 1, acc => go k (acc + k)
theorem sum_three : sum 3 = 3 := by sorry
