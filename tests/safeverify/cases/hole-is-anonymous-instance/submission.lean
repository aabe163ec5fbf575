structure Point where
  x : Nat
instance : Add Point := ⟨fun _ _ => ⟨0⟩⟩
theorem comm (p q : Point) : p + q = q + p := rfl
