import Lean

def Through (h : 0 = 0) (α : Type) : Type := @Eq.rec Nat 0 (fun _ _ => Type) α 0 h

inductive Inner (α : Type) : Type
  | mk (h : 0 = 0) (value : Through h α)

inductive Outer (α : Type) : Type
  | mk (inner : Inner α)

open Lean in
run_meta do
  let chain := mkConst `Chain
  let link := .forallE `rest (mkApp (mkConst ``Outer) chain) chain .default
  addDecl <| .inductDecl [] 0 [⟨`Chain, .sort 1, [⟨`Chain.link, link⟩]⟩] false

theorem goal : True := trivial
