structure Interval where
  lo : Nat
  hi : Nat
  ordered : lo ≤ hi
class Small (n : Nat) : Prop where
  small : n < 10
class Monoid' (α : Type) where
  op : α → α → α
  assoc : ∀ a b c, op (op a b) c = op a (op b c)
def window (n : Nat) : Interval := { lo := n, hi := n + 5, ordered := by sorry }
instance : Monoid' Nat where
  op a b := a + b
  assoc := sorry
instance : Small 3 := sorry
theorem first : [(window 1).hi][0]'(by sorry) = Monoid'.op 1 5 := by sorry
