variable (n : Nat) (h : False)
def d : Fin n := ⟨0, h.elim⟩
