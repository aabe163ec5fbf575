/-- The base. -/
@[simp, irreducible] noncomputable def base : Nat := 3
@[simp] theorem base_pos : 0 < base := by simp
