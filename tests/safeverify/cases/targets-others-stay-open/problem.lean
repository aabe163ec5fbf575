def other : Nat := sorry
theorem hard (n : Nat) : n ^ 5 % 10 = n % 10 := by sorry
theorem follows : 2 ^ 5 % 10 = 2 % 10 := hard 2
example : 1 = 1 := sorry
theorem main (n : Nat) : n < n + 2 := by sorry
