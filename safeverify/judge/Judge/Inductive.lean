import Lean.Declaration
import Lean.Util.FoldConsts
import Lean.Util.ReplaceExpr

/-! What kernels before Lean 4.33.1 leave unchecked in an inductive block. -/
open Lean

namespace Judge

/-- A constructor's type with free variables for its parameters, and the types of those. -/
def openParameters : List Expr → Expr → List Expr
  | parameter :: rest, .forallE _ type body _ =>
    type :: openParameters rest (body.instantiate1 parameter)
  | _, type => [type]

/-- Whether the block's types occur only with its own universes and parameters. -/
def isUniform (levels : List Name) (count : Nat) (block : List InductiveType) : Bool :=
  let parameters := (List.range count).map fun i => Expr.fvar ⟨.num `parameter i⟩
  let uniform := block.map fun type =>
    mkAppN (.const type.name (levels.map .param)) parameters.toArray
  block.flatMap (·.ctors) |>.flatMap (openParameters parameters ·.type) |>.all fun part =>
    let rest := part.replace fun e => if uniform.contains e then some (.sort .zero) else none
    let used := rest.getUsedConstants
    !block.any (used.contains ·.name)

/-- The block as axioms. Checking these also covers the arguments of a nested type, which the
kernel drops from a block before it checks that. -/
def asAxioms (levelParams : List Name) (block : List InductiveType) : List Declaration :=
  let assume name type := Declaration.axiomDecl { name, levelParams, type, isUnsafe := false }
  block.map (fun t => assume t.name t.type) ++
    (block.flatMap (·.ctors)).map fun c => assume c.name c.type

end Judge
