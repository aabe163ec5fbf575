theorem pred_pos.disproof : ¬ ∀ n : Nat, 0 < (match n with | 0 => 0 | k + 1 => k) :=
  fun h => absurd (h 0) (by decide)
