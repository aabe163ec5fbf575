variable (n : Nat) (h : 0 < n)
def a : {k : Nat // 0 ≤ k} := ⟨n - 1 + 1, by have := h; omega⟩
def b : {k : Nat // 0 ≤ k} := ⟨n, by have := h; omega⟩
def Same (m : Nat) : Prop := a m = b m
theorem t (m : Nat) : Same m := by
  funext h; apply Subtype.ext; simp only [a, b]; omega
