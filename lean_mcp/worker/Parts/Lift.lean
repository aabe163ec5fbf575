import Core.Fresh
import Core.Parts
/-! The `lift` operation: states the goal of each `sorry` inside a declaration as a lemma. -/
open Lean Elab Meta

namespace Worker.Lift

/-- Each adds to those before it. -/
def verbosities : List (List Name) :=
  [[`pp.proofs, `pp.deepTerms], [`pp.coercions.types, `pp.funBinderTypes, `pp.piBinderTypes,
    `pp.letVarTypes], [`pp.numericTypes, `pp.structureInstanceTypes], [`pp.analyze],
   [`pp.explicit, `pp.fullNames, `pp.universes]]

def readsAs (text : String) (type : Expr) : MetaM Bool := withoutModifyingState <|
  tryCatchRuntimeEx (handler := fun _ => pure false) do
    let .ok stx := Parser.runParserCategory (← getEnv) `term text | return false
    let levelNames := (collectLevelParams {} (← mkForallFVars (← getLCtx).getFVars type)).params
    let read ← Term.TermElabM.run' (s := { levelNames := levelNames.toList }) <|
      Term.withoutErrToSorry <| Term.withSynthesize <| Term.elabType stx
    let read ← instantiateMVars read
    return !read.hasMVar && (← withReducibleAndInstances (isDefEq read type))

/-- The plainest text that Lean reads back as this type. -/
def faithful (type : Expr) : MetaM String := do
  let mut options := (← getOptions).set `pp.maxSteps (1000000 : Nat)
  for flags in verbosities do
    options := flags.foldl (·.set · true) options
    let text := (← withOptions (fun _ => options) (ppExpr type)).pretty 96
    if ← readsAs text type then return text
  throwError "Lean cannot read back what it prints for{indentExpr type}"

/-- A definition sees every section variable, and would gain as an argument any that it passed to
the lemma. So only those in `taken` are kept. They come before the declaration's own name. -/
def lemmaFor (goal : Expr) (universes taken : List Name) : MetaM Json := do
  let given ← instantiateLCtxMVars (← getLCtx)
  let own := (given.findDecl? fun decl => if decl.isAuxDecl then some decl.index else none).getD 0
  let given := given.foldl (init := given) fun rest decl =>
    if decl.isImplementationDetail || decl.index < own && !taken.contains decl.userName
    then rest.erase decl.fvarId else rest
  withLCtx given #[] <| withLocalInstances given.decls.toList.reduceOption <| withExposedNames do
    let goal ← instantiateMVars goal
    let closed ← mkForallFVars given.getFVars goal (usedLetOnly := false)
    if closed.hasMVar || closed.hasSorry then throwError "its goal has a hole or a `sorry` in it"
    if closed.hasFVar then throwError "its goal mentions the declaration itself"
    unless ← isProp goal do throwError "it stands for data, not for a proof"
    let decls ← given.getFVars.mapM (·.fvarId!.getDecl)
    -- A signature has no place for a local definition, so from the first one on, all is claim.
    let leading := decls.takeWhile (!·.isLet)
    let later := (decls.extract leading.size).map (·.toExpr)
    let isInstance (decl : LocalDecl) := return (← isClass? decl.type).isSome
    let binders ← leading.mapM fun decl => do
      let inner := s!"{decl.userName} : {← faithful decl.type}"
      return if ← isInstance decl then s!"[{inner}]" else s!"({inner})"
    let mut context ← getLCtx
    let mut arguments := #[]
    for decl in decls.filter (!·.isLet) do
      let implicit ← isInstance decl
      context := context.setBinderInfo decl.fvarId (if implicit then .instImplicit else .default)
      unless implicit do arguments := arguments.push decl
    let claim ← withLCtx' context (mkForallFVars later goal (usedLetOnly := false))
    return json% {
      binders: $binders, claim: $(← faithful claim), arguments: $(arguments.map (·.userName)),
      renamed: $(arguments.any fun decl => (given.get! decl.fvarId).userName != decl.userName),
      universes: $((collectLevelParams {} closed).params.filter (!universes.contains ·)) }

def isStop (stx : Syntax) : Bool := stx.isOfKind ``Parser.Tactic.tacticStop_

def liftedAt (before : Command.State) (taken : List Name) (context : ContextInfo) (info : Info) :
    IO (List Json) := do
  let stated (mctx : MetavarContext) (x : MetaM Json) : IO Json := inScope before do
    setMCtx mctx
    -- Fresh variables must not take the names of those in the goal.
    setNGen { namePrefix := `lift }
    try x catch error => return json% { error: $(← error.toMessageData.toString) }
  let scope := before.scopes.head!
  -- `variable {α : Type*}` declares a universe anew in each declaration.
  let universes ← inScope before <| Term.TermElabM.run' (s := { levelNames := scope.levelNames }) <|
    Term.withAutoBoundImplicit <| Term.elabBinders scope.varDecls fun _ => Term.getLevelNames
  match info with
  | .ofTacticInfo info =>
    (if isStop info.stx then info.goalsBefore else info.goalsBefore.take 1).mapM fun goal =>
      stated info.mctxBefore (goal.withContext do lemmaFor (← goal.getType) universes taken)
  | .ofTermInfo info =>
    return [← stated context.mctx (withLCtx' info.lctx do lemmaFor (← inferType info.expr) universes taken)]
  | _ => return []

/-- For the commands that start at the request's `bytes`. A lemma is printed for the scope before
its command, where it will stand. -/
def lift (r : Request) : IO Json := do
  let bytes ← r.get (Array Nat) "bytes"
  let found ← IO.mkRef #[]
  discard <| r.elaborateWith fun parsed state => do
    if bytes.contains parsed.first then
      let run ← r.run r.input parsed state
      let names := ((← IO.wait run.outcome).getD {}).names
      let taken := (names.filterMap run.after.env.toKernelEnv.find?).toList.flatMap (·.type.getForallBinderNames)
      let included := (state.scopes.head!.includedVars.map (·.eraseMacroScopes)).eraseDups
      for (context, info) in infosOf run.live.trees.get fun info => isSorry info.stx || isStop info.stx do
        for stated in ← liftedAt state taken context info do
          found.modify (·.push <| stated.mergeObj <| json% {
            start: $(startOf info.stx), stop: $(stopOf info.stx), included: $included,
            tactic: $(info matches .ofTacticInfo _), rest: $(isStop info.stx) })
    return if bytes.all (· ≤ parsed.first) then mkNullNode else parsed.stx
  return json% { sorries: $(← found.get) }

builtin_initialize addOperation "lift" lift

end Worker.Lift
