class K : Prop where k : False
class V where v : Fin 2
instance : V := ⟨0⟩
section
variable [K]
instance w : V := ⟨⟨1, K.k.elim⟩⟩
end
theorem t : V.v = 0 := rfl
