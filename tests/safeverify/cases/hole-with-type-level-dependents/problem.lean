abbrev size : Nat := sorry
structure Slot where
  index : Fin (size + 1)
def last : Slot := ⟨⟨size, by omega⟩⟩
def climb (n : Nat) : Nat := if n < size then climb (n + 1) else n
termination_by size - n
theorem spec : last.index.val = 3 := by sorry
