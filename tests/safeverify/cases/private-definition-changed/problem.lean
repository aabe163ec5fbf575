private def base : Nat := 0
theorem base_pos : 0 < base := by sorry
