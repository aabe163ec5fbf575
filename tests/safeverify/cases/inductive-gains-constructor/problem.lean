inductive Ev : Nat → Prop
  | zero : Ev 0
  | step {n} : Ev n → Ev (n + 2)
theorem ev_one : Ev 1 := by sorry
