inductive Ev : Nat → Prop
  | zero : Ev 0
  | step {n} : Ev n → Ev (n + 2)
  | any {n} : Ev n
theorem ev_one : Ev 1 := .any
