private def base : Nat := 1
theorem base_pos : 0 < base := by decide
