import Exporter.Sorries
/-! Signatures that grow when a `sorry` is filled: what one could gain, and what must then stay. -/
open Lean Elab Meta

namespace Worker.Export

/-- Which of the binders are not among the locked ones. Lean puts those that it adds first. -/
def gainedBinders (locked binders : Array String) : List Bool :=
  (binders.foldr (init := (locked, [])) fun key (left, gained) =>
    if left.back? == some key then (left.pop, false :: gained) else (left, true :: gained)).2

def withoutBinders : List Bool → Expr → Expr
  | true :: rest, .forallE _ _ body _ | true :: rest, .lam _ _ body _ =>
    withoutBinders rest (body.instantiate1 (.const `_gained []))
  | false :: rest, .forallE n type body info => .forallE n type (withoutBinders rest body) info
  | false :: rest, .lam n type body info => .lam n type (withoutBinders rest body) info
  | _, e => e

/-- A hash of a declaration's statement and data, without its blanks, and without the binders and
arguments that the file's constants have `gained`. -/
def meaning (gained : Std.HashMap Name (List Bool)) (name : Name) (marked : Declaration)
    (proof : Bool) : CoreM String := do
  let terms ← marked.foldExprM (fun all e => pure (all.push e)) #[]
  let terms ← (if proof then terms.extract 0 1 else terms).mapM fun term =>
    Core.transform (withoutBinders (gained.getD name []) term)
      (pre := fun e => return if e.isMData then .done (.const `_blank []) else .continue)
      (post := fun e => do
        let .const used _ := e.getAppFn | return .done e
        let some dropped := gained[used]? | return .done e
        let kept := e.getAppArgs.zipIdx.filter fun (_, i) => !dropped.getD i false
        return .done (mkAppN (.const used []) (kept.map (·.1))))
  return toString (hash terms)

def hasDefault (type : Expr) : MetaM Bool :=
  try return (← synthInstance? (← mkAppM ``Inhabited #[type])).isSome catch _ => pure false

/-- The variables that a declaration's body could use and its signature lacks, unless a closed
type with a default value shows that they assume nothing. In the body's context they come before
the declaration's own name. -/
def spareHypotheses (step : Ran) (name : Name) (binders : Array String) : MetaM (Array String) := do
  let contexts := (infosOf step.trees (· matches .ofTermInfo _)).filterMap fun
    | (context, .ofTermInfo info) =>
      if context.parentDecl? == some name then some (context, info.lctx) else none
    | _ => none
  let some (context, locals) := contexts.find? (·.2.any (·.isAuxDecl)) | return #[]
  let all := locals.foldl (·.push ·) (#[] : Array LocalDecl)
  let outer := (all.popWhile (!·.isAuxDecl)).filter (!·.isImplementationDetail)
  let described ← (context.runMetaM locals <| outer.mapM fun binder => do
    let type ← instantiateMVars binder.type
    let shown := if binder.userName.hasMacroScopes then ppExpr type else pure (format binder.userName)
    return (← binderKey binder, type, toString (← shown)) : IO _)
  let mut (left, spare) := (binders, #[])
  for (key, type, shown) in described do
    if left.contains key then left := left.erase key; continue
    unless ← pure (!type.hasFVar && !type.hasMVar) <&&> hasDefault type do spare := spare.push shown
  return spare

end Worker.Export
