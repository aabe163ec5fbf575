variable (x : Fin 3) (h : x = ⟨1, sorry⟩)
include h
theorem t : x.val = 1 := sorry
