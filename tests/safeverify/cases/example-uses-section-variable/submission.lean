variable (n : Nat) (h : 0 < n)
def ans : Nat := 0
example : True := trivial
example : n ≠ ans := by
  unfold ans
  omega
