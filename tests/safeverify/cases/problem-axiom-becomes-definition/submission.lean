def f : Nat → Nat := fun _ => 0
theorem f_one : f 1 = 0 := rfl
