unsafe def fast (n : Nat) : Nat := if n = 0 then 0 else fast (n - 1) + 2
@[implemented_by fast] def slow (n : Nat) : Nat := 2 * n
theorem given : 123 * 2 = 246 := by native_decide
theorem main : slow 123 = 246 := by sorry
