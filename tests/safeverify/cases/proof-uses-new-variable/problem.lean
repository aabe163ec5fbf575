variable (n : Nat) (h : 0 < n)
def d : Fin n := ⟨0, sorry⟩
