def total : List Nat → Nat
  | [] => 0
  | x :: rest => total rest + x
def spare : Fin 5 := ⟨2, by decide⟩
def len : List Nat → Nat
  | [] => 0
  | _ :: others => len others + 1
def third : Fin 5 := ⟨2, by omega⟩
theorem len_two : len [1, 2] = third.val := rfl
