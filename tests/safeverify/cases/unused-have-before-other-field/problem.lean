def d : Fin 2 × Fin 2 := (⟨0, by have h : 2 = 3 := (sorry); decide⟩, ⟨1, sorry⟩)
