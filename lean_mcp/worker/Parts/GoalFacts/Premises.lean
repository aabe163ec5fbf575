import GoalFacts.Terms
/-! The theorems that might help with a goal, and how each fits it. Python ranks them. -/
open Lean Elab Meta

namespace Worker.GoalFacts

structure Premise where
  name : String
  full : String
  topics : Array Name
  /-- Those of its conclusion that are no types. -/
  concludes : Array Name
  /-- How many of the file's theorems lie between it and the goal. -/
  distance : Option Nat
  simp : Bool
  equation : Bool
  /-- Its conclusion unifies with the goal. -/
  applies : Bool
  /-- The left side of its equation occurs in the goal or a hypothesis, or the right side does. -/
  rewrites : Bool
  backwards : Bool
  deriving ToJson

/-- What a document declares with an error or a `sorry`, or by using such a declaration. -/
def unproved (doc : Document) : BaseIO NameSet := doc.entries.foldlM (init := {}) fun found entry => do
  unless ← IO.hasFinished entry.outcome do return found
  let bad := entry.failed || entry.result.hasSorry || entry.result.uses.any found.contains
  return if bad then entry.result.names.foldl (·.insert ·) found else found

def fit (target : Expr) (terms : Array Expr) (info : ConstantVal) (distance : Option Nat) : MetaM Premise :=
  withoutModifyingState <| withNewMCtxDepth do
    let (_, _, conclusion) ← forallMetaTelescope (← inferType (← mkConstWithFreshMVarLevels info.name))
    let unifies (a b : Expr) := withoutModifyingState <| tryCatchRuntimeEx (withReducibleAndInstances (isDefEq a b))
      fun _ => pure false
    let occurs (side : Expr) := terms.anyM fun term =>
      pure (side.getAppFn.isConst && term.getAppFn.constName? == side.getAppFn.constName?) <&&>
        if term.hasLooseBVars then pure (side.getAppArgs.all fun a => a.getAppFn.isMVar || a.getAppFn.constName?.any
          fun name => (term.find? (·.isConstOf name)).isSome) else unifies side term
    let sides := conclusion.iff? <|> conclusion.eq?.map (·.2)
    return {
      name := ← writtenName info.name, full := toString (privateToUserName info.name), distance
      topics := topics (← getEnv) info.type, equation := sides.isSome
      concludes := ← (topics (← getEnv) conclusion).filterM fun name =>
        return !(← getConstVal name).type.getForallBody matches .sort (.succ _) | .sort (.max ..)
      simp := (← getSimpTheorems).isLemma (.decl info.name)
      applies := ← pure (conclusion.getAppFn.isConst) <&&> unifies conclusion target
      rewrites := ← occurs (sides.elim conclusion (·.1)), backwards := ← sides.elim (pure false) (occurs ·.2) }

/-- Of the file's theorems and the `imported` ones, those that are proved and speak of `about`. -/
def premises (r : Request) (before : Environment) : Tactic.TacticM Attempt := reading fun target terms => do
  let about ← r.get (Array Name) "about"
  let excluded ← ((← documents.get)[← r.get String "document"]?).elim (pure {}) (unproved ·)
  let usable (name : Name) := !excluded.contains name && !(privateToUserName name).isInternalDetail
    && !isAuxRecursor before name && !Linter.isDeprecated before name && wasOriginallyTheorem before name
  let own := (← declaredSoFar before).reverse.map (·.name) |>.filter usable
  let own := own.zipIdx.filterMap fun (name, i) => (before.findConstVal? name).map (·, some i)
  let shared (info : ConstantVal) := info.type.getUsedConstants.countP about.contains
  let own := own.filter (shared ·.1 > 0) |>.take 300
  let imported ← (← r.get (Array String) "imported").filterMapM fun text => do
    let some info := (Syntax.decodeNameLit s!"`{text}").bind before.findConstVal? | return none
    if !usable info.name || (before.getModuleIdxFor? info.name).isNone then return none
    return if (← r.axiomsOf info.name).contains ``sorryAx then none else some (info, none)
  toJson <$> (own ++ imported).mapM fun (info, distance) => fit target terms info distance

end Worker.GoalFacts
