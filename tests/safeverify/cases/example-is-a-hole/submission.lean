example : { n : Nat // n > 3 } := ⟨4, by decide⟩
