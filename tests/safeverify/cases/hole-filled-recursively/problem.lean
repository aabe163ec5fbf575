def log2' (n : Nat) : Nat := sorry
theorem spec : log2' 1 = 0 := by sorry
