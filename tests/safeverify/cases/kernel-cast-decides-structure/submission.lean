def Pair (h : 0 = 0) : Type := @Eq.rec Nat 0 (fun _ _ => Type) (Nat × Nat) 0 h
def After (h : 0 = 0) (pair : Pair h) (α : Type) : Type :=
  @Prod.rec Nat Nat (fun _ => Type) (fun _ _ => α) pair

set_option genSizeOf false in
inductive Chain : Type
  | link (h : 0 = 0) (pair : Pair h) (rest : After h pair Chain)

theorem goal : True := trivial
