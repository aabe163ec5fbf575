import Lean.Elab.Command

def Through (h : 0 = 0) (α : Type) : Type := @Eq.rec Nat 0 (fun _ _ => Type) α 0 h

inductive Inner (α : Type) : Type
  | mk (h : 0 = 0) (value : Through h α)

inductive Outer (α : Type) : Bool → Type
  | mk (inner : Inner α) : Outer α true

open Lean in
run_meta do
  let chain := mkConst `Chain
  let link := .forallE `rest (mkApp2 (mkConst ``Outer) chain (mkConst ``true)) chain .default
  addDecl <| .inductDecl [] 0 [⟨`Chain, .sort 1, [⟨`Chain.link, link⟩]⟩] false

theorem goal : True := trivial
