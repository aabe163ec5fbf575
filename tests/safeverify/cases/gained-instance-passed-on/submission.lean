variable {α : Type} [Inhabited α]
def pad (xs : List α) : List α := default :: xs
def pads (xs : List α) : Nat → List α
  | 0 => xs
  | n + 1 => pad (pads xs n)
theorem t (xs : List α) : (pads xs 1).length = xs.length + 1 := rfl
