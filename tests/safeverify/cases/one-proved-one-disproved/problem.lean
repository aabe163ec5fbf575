namespace Claims
theorem yes (n : Nat) : 0 ≤ n := by sorry
theorem no.{u} {α : Type u} (xs : List α) : xs = [] := by sorry
end Claims
