variable (n : Nat) (h : 0 < n)
def a : {k : Nat // 0 ≤ k} := ⟨n - 1 + 1, sorry⟩
def b : {k : Nat // 0 ≤ k} := ⟨n, sorry⟩
def Same (m : Nat) : Prop := a m = b m
theorem t (m : Nat) : Same m := sorry
