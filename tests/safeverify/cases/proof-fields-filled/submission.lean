structure Interval where
  lo : Nat
  hi : Nat
  ordered : lo ≤ hi
class Small (n : Nat) : Prop where
  small : n < 10
class Monoid' (α : Type) where
  op : α → α → α
  assoc : ∀ a b c, op (op a b) c = op a (op b c)
theorem le_five (n : Nat) : n ≤ n + 5 := by omega
def window (n : Nat) : Interval := { lo := n, hi := n + 5, ordered := le_five n }
instance : Monoid' Nat where
  op a b := a + b
  assoc := by intro a b c; have h := Nat.add_assoc a b c; exact h
instance : Small 3 := ⟨by decide⟩
theorem first : [(window 1).hi][0]'(by simp) = Monoid'.op 1 5 := rfl
