section
variable (h : False)
def a : Fin 2 := ⟨0, h.elim⟩
def b : Fin 2 := ⟨1, h.elim⟩
end
theorem t : a = b := funext fun h => h.elim
