theorem t : (⟨5, sorry⟩ : Fin 3).val = 5 := sorry
