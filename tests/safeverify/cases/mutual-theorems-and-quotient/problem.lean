def Same (a b : Nat) : Prop := a % 2 = b % 2
def Parity := Quot Same
def Parity.value : Parity → Nat := Quot.lift (· % 2) (by sorry)
mutual
theorem up (n : Nat) : 0 ≤ n := by sorry
theorem up.down (n : Nat) : 0 < n + 1 := by sorry
end
