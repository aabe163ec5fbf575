def digit : Fin 10 := ⟨3, by sorry⟩
theorem simple : 1 + 1 = 2 := rfl
