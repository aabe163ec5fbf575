variable (n : Nat) (h : 0 < n)
def ans : Nat := sorry
example : n ≠ ans := by
  intro _
  sorry
