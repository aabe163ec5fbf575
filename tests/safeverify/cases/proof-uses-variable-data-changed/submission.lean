variable (n : Nat) (h : 0 < n)
def d : Fin (n + 1) := ⟨1, by omega⟩
