def base : Nat := 3
theorem base_pos : 0 < base := by sorry
