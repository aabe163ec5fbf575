structure Point where
  x : Nat
instance : Add Point := ⟨fun p _ => p⟩
theorem absorb (p q : Point) : p + q = p := rfl
