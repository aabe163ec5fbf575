variable (x : Fin 3) (h : x = ⟨1, by decide⟩)
include h
theorem t : x.val = 1 := by rw [h]
