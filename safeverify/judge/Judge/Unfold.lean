import Lean.Environment

/-!
Reduces the head of a term by the steps that the kernel takes in every context.

The kernel can also reduce a cast, if it finds the two ends equal. Its test of equality is not
transitive, and before Lean 4.33.1 it depends on earlier tests, so the same cast can reduce in one
place and be stuck in another. No such step is taken here. Universes are left uninstantiated.
-/
open Lean

namespace Judge

/-- Stands for a variable of this type. No constant has the anonymous name. -/
def unknown (type : Expr) : Expr := .app (.const .anonymous []) type

/-- What is left of a `∀` after these arguments. -/
def applyType (type : Expr) (arguments : Array Expr) : Expr :=
  arguments.foldl (init := type) fun
    | .forallE _ _ body _, argument => body.instantiate1 argument
    | other, _ => other

/-- A variable for each binder of a `∀`. -/
partial def unknownFields : Expr → List Expr
  | .forallE _ type body _ => unknown type :: unknownFields (body.instantiate1 (unknown type))
  | _ => []

mutual

/-- The term must be well typed, or this may not end. -/
partial def unfold (env : Kernel.Environment) (e : Expr) : Expr :=
  let arguments := e.getAppArgs
  let next := match e.getAppFn with
    | .lam _ _ body _ => do
      return mkAppN (body.instantiate1 (← arguments[0]?)) (arguments.extract 1)
    | .letE _ _ value body _ => some (mkAppN (body.instantiate1 value) arguments)
    | .mdata _ inner => some (mkAppN inner arguments)
    | .proj _ i whole => do return mkAppN (← (← split env whole).2[i]?) arguments
    | .const name _ => match env.find? name with
      | some (.defnInfo definition) => some (mkAppN definition.value arguments)
      | some (.recInfo recursor) => do
        let (constructor, fields) ← split env (← arguments[recursor.getMajorIdx]?)
        let rule ← recursor.rules.find? (·.ctor == constructor)
        return mkAppN rule.rhs <| arguments.extract 0 recursor.getFirstIndexIdx ++ fields
          ++ arguments.extract (recursor.getMajorIdx + 1)
      | _ => none
    | _ => none
  if let some next := next then unfold env next else e

/-- A value's constructor and fields. A variable has them if its type is a structure. -/
partial def split (env : Kernel.Environment) (value : Expr) : Option (Name × Array Expr) :=
  match unfold env value with
  | .lit (.natVal 0) => some (``Nat.zero, #[])
  | .lit (.natVal (n + 1)) => some (``Nat.succ, #[mkRawNatLit n])
  | .app (.const .anonymous _) type => do
    let type := unfold env type
    let .inductInfo { ctors := [name], isRec := false, numIndices := 0, .. } ←
      env.find? (← type.getAppFn.constName?) | none
    return (name, (unknownFields (applyType (← env.find? name).type type.getAppArgs)).toArray)
  | value => do
    let .ctorInfo constructor ← env.find? (← value.getAppFn.constName?) | none
    return (constructor.name, value.getAppArgs.extract constructor.numParams)

end

end Judge
