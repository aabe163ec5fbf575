theorem pred_pos (n : Nat) : 0 < (match n with | 0 => 0 | k + 1 => k) := by sorry
