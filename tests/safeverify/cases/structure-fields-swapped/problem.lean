structure Pair where
  small : Nat
  large : Nat
theorem order : (Pair.mk 1 2).large < (Pair.mk 1 2).small := by sorry
