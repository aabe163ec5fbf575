structure Point where
  x : Nat
instance : Add Point := ⟨fun p q => ⟨p.x + q.x⟩⟩
theorem absorb (p q : Point) : p + q = p := by sorry
