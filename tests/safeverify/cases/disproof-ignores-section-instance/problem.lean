class P (α : Type) : Prop where p : Nonempty α
variable {α : Type} [Inhabited α]
instance i : P α := by
  constructor
  sorry
