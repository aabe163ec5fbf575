def find (p : Nat → Bool) (n : Nat) : Option Nat := if p n then some n else find p (n + 1)
partial_fixpoint
coinductive Forever (r : Nat → Nat → Prop) : Nat → Prop where
  | step {a b} : r a b → Forever r b → Forever r a
def total (xs : Array Nat) : Nat := Id.run do
  let mut sum := 0
  for h : i in [0:xs.size] do sum := sum + xs[i]
  return sum
theorem simple : find (· == 0) 0 = some 0 := by sorry
