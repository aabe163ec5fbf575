def pick : Nat → Nat
  | 1 => 1
  | _ => 2
theorem pick_one : pick 1 = 1 := rfl
