inductive Odd' : Prop | plain | strange (h : (sorry : Nat) = 1)
theorem simple : 1 + 1 = 2 := (fun _ => rfl) Odd'.plain
