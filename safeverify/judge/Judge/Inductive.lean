import Judge.Unfold
import Lean.Util.FindExpr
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

def mentionsBlock (block : List InductiveType) (e : Expr) : Bool :=
  e.getUsedConstants.any fun name => block.any (·.name == name)

/-- Whether the block's types occur only with its own universes and parameters. -/
def isUniform (levels : List Name) (count : Nat) (block : List InductiveType) : Bool :=
  let parameters := (List.range count).map fun i => Expr.fvar ⟨.num `parameter i⟩
  let uniform := block.map fun type =>
    mkAppN (.const type.name (levels.map .param)) parameters.toArray
  block.flatMap (·.ctors) |>.flatMap (openParameters parameters ·.type) |>.all fun part =>
    let rest := part.replace fun e => if uniform.contains e then some (.sort .zero) else none
    !mentionsBlock block rest

/-- The block as axioms. Checking these also covers the arguments of a nested type, which the
kernel drops from a block before it checks that. -/
def asAxioms (levelParams : List Name) (block : List InductiveType) : List Declaration :=
  let assume name type := Declaration.axiomDecl { name, levelParams, type, isUnsafe := false }
  block.map (fun t => assume t.name t.type) ++
    (block.flatMap (·.ctors)).map fun c => assume c.name c.type

partial def resultOf (env : Kernel.Environment) (type : Expr) : Expr :=
  match unfold env type with
  | .forallE _ _ body _ => resultOf env body
  | result => result

/-- Whether the kernel will see, wherever one of these types is used, if it is a proposition.
Where it overlooks that, it lets data be taken out of a proof. -/
def hasPlainSorts (env : Kernel.Environment) (block : List InductiveType) : Bool :=
  block.all fun { type, .. } =>
    match resultOf env type with
    -- The fields of a single type are held to its own universe, unless that is written `Prop`.
    | .sort u => u == .zero || u.isNeverZero || (block.length == 1 && type.getForallBody.isSort)
    | _ => false

/-- Whether the kernel gives the same answer each time it asks if a field of this type is recursive.
Otherwise a recursor's type and its rules can disagree. -/
partial def isPlainField (env : Kernel.Environment) (block : List InductiveType) (type : Expr) :
    Bool :=
  !mentionsBlock block type || match unfold env type with
    | .forallE _ domain body _ => isPlainField env block (body.instantiate1 (unknown domain))
    | type => !mentionsBlock block type || type.getAppFn.constName?.any fun name =>
      block.any (·.name == name) || env.find? name matches some (.inductInfo _)

/-- The constructors' types that the kernel copies into the block, if `e` is such as `List Tree`. -/
def nestedConstructors (env : Kernel.Environment) (block : List InductiveType) (e : Expr) :
    Option (List Expr) := do
  let .inductInfo outer ← env.find? (← e.getAppFn.constName?) | none
  guard (e.getAppNumArgs == outer.numParams && mentionsBlock block e)
  let names := outer.all.flatMap fun name =>
    if let some (.inductInfo type) := env.find? name then type.ctors else []
  return names.filterMap env.find? |>.map (applyType ·.type e.getAppArgs)

/-- Whether every field is plain, also in the nested types. `env` has the block as axioms. -/
partial def hasPlainFields (env : Kernel.Environment) (count : Nat) (block : List InductiveType) :
    Bool :=
  let rec check (seen : List Expr) : List Expr → Bool
    | [] => true
    | constructor :: rest =>
      let new e := (nestedConstructors env block e).isSome && !seen.contains e
      match constructor.find? new with
      | some e => check (e :: seen) (constructor :: (nestedConstructors env block e).get! ++ rest)
      | none =>
        (unknownFields constructor).all (isPlainField env block ·.appArg!) && check seen rest
  -- The kernel takes the parameters' types from the first type of the block.
  let parameters := (block.take 1).flatMap (unknownFields ·.type) |>.take count
  check [] <| (block.flatMap (·.ctors)).map (applyType ·.type parameters.toArray)

end Judge
