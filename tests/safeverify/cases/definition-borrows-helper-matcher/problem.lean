def len : List Nat → Nat
  | [] => 0
  | _ :: rest => len rest + 1
def third : Fin 5 := ⟨2, by decide⟩
theorem len_two : len [1, 2] = third.val := by sorry
