def pick : Nat → Nat
  | 0 => 1
  | _ => 2
theorem pick_one : pick 1 = 1 := by sorry
