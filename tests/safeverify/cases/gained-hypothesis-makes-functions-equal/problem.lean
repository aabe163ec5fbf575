section
variable (h : False)
def a : Fin 2 := ⟨0, sorry⟩
def b : Fin 2 := ⟨1, sorry⟩
end
theorem t : a = b := sorry
