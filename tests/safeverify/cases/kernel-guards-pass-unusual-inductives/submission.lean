def Collection (α : Sort u) := α → Prop

inductive Even : Collection Nat
  | zero : Even 0
  | step {n} : Even n → Even (n + 2)

mutual
  inductive Ping : Collection Nat | mk {n} : Pong n → Ping (n + 1)
  inductive Pong : Collection Nat | mk {n} : Ping n → Pong n
end

@[reducible] def Arity : Nat → Type
  | 0 => Prop
  | n + 1 => Nat → Arity n

inductive Diagonal : Arity 2
  | mk (n : Nat) : Diagonal n n

inductive Reach (edges : List (Nat × Nat × Nat)) : Nat → Prop
  | mk : (∀ edge ∈ edges, match edge with | (_, b, c) => Reach edges (b + c)) → Reach edges 0

set_option genSizeOf false in
inductive Rose (α : Type)
  | node (label : α) (children : Array (Option (Rose α) × Nat)) (spare : Id (Rose α))
  | sized (child : (n : Nat) × (Fin n → Rose α)) (next : outParam (Rose α))
  | chosen (child : if 1 < 2 then Rose α else Unit)

inductive Sized : Nat → Type
  | leaf (n : Nat) (h : n = 0) (bits : @Eq.rec Nat n (fun _ _ => Type) Bool 0 h) : Sized n
  | more (n : Nat) (rest : let m := n; Sized m) : Sized (n + 1)

set_option bootstrap.inductiveCheckResultingUniverse false in
inductive Anywhere : Sort u
  | here

theorem goal : True := trivial
