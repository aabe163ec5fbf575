class Pointed (α : Type) where
  size : Nat
  full : Nonempty α
variable {α : Type} [BEq α] [Inhabited α] [Hashable α]
instance : Nonempty (α × α) := sorry
instance : Pointed (Array α → α) where
  size := 1
  full := by sorry
theorem t : Pointed.size (Array α → α) = 1 := sorry
