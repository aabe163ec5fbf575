structure Pair where
  large : Nat
  small : Nat
theorem order : (Pair.mk 1 2).large < (Pair.mk 1 2).small := by decide
