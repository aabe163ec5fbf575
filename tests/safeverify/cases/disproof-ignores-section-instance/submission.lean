class P (α : Type) : Prop where p : Nonempty α
theorem i.disproof : ¬ ∀ {α : Type}, P α := fun h => (@h Empty).p.elim Empty.elim
