def d : Fin 2 × Fin 2 := (⟨0, by decide⟩, ⟨1, by decide⟩)
