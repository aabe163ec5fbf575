theorem pick_one : (match (1 : Nat) + 0 with | 0 => 1 | _ => 2) = 1 := by sorry
