namespace Claims
theorem yes (n : Nat) : 0 ≤ n := Nat.zero_le n
theorem no.disproof.{v} : ¬ ∀ {α : Type v} (xs : List α), xs = [] :=
  fun h => nomatch h [PUnit.unit]
end Claims
