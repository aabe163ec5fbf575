def Through (h : 0 = 0) (α : Type) : Type := @Eq.rec Nat 0 (fun _ _ => Type) α 0 h

inductive Chain : Type
  | stop
  | link (h : 0 = 0) (rest : Nat → Through h Chain)

theorem goal : True := trivial
