mutual
inductive Ev : Nat → Prop
  | succ {n} : Od n → Ev (n + 1)
inductive Od : Nat → Prop
  | one : Od 0
end
theorem ev_one : Ev 1 := .succ .one
