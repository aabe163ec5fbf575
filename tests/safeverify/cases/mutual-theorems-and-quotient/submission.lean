def Same (a b : Nat) : Prop := a % 2 = b % 2
def Parity := Quot Same
def Parity.value : Parity → Nat := Quot.lift (· % 2) (fun _ _ h => h)
mutual
theorem up : ∀ n : Nat, 0 ≤ n | 0 => .refl | n + 1 => Nat.le_of_lt (up.down n)
theorem up.down : ∀ n : Nat, 0 < n + 1 | 0 => .refl | n + 1 => .step (Nat.succ_le_succ (up n))
end
