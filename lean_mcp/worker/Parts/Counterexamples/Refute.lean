import Counterexamples.Guess
/-! Looking for small values that make a statement false. Only what the kernel confirms counts. -/
open Lean Elab Meta

namespace Worker.Counterexamples

/-- Python chooses what to try, and for how long. -/
structure Effort where
  /-- Terms by the head of their type, the simplest first. Those that do not fit are dropped. -/
  values : Json
  /-- `DEFINITIONS` in a tactic stands for those of the file that the goal mentions. -/
  settling : Array String
  contradicting : Array String
  milliseconds : Nat
  heartbeats : Nat
  /-- The most assignments to guess at, to give to tactics, and that those may fail to settle. -/
  guesses : Nat
  proofs : Nat
  failures : Nat
  deriving FromJson

structure Tally where
  deadline : Nat
  pools : Std.HashMap Expr (Array (String × Expr)) := {}
  settled : Std.HashMap Expr (Option (Bool × Expr)) := {}
  guesses : Nat := 0
  proofs : Nat := 0
  failures : Nat := 0
  /-- For how many assignments the hypotheses and the conclusion held. -/
  tested : Nat := 0
  /-- Some assignment met every hypothesis. -/
  satisfiable : Bool := false

abbrev SearchM := ReaderT Effort <| StateRefT Tally TermElabM

def SearchM.start (effort : Effort) (x : SearchM α) : MetaM α := do
  let options (o : Options) :=
    maxHeartbeats.set (debug.skipKernelTC.set (Elab.async.set o false) false) effort.heartbeats
  let deadline := (← IO.monoMsNow) + effort.milliseconds
  withTheReader Core.Context (fun c => { c with options := options c.options, maxHeartbeats := 0 }) <|
    (Term.withoutErrToSorry <| (x.run effort).run' { deadline }).run'

def inTime : SearchM Bool := return (← IO.monoMsNow) < (← get).deadline

/-- A finished term, if `x` gives one within its heartbeats. -/
def attempt (x : TermElabM Expr) : SearchM (Option Expr) := do
  unless ← inTime do return none
  let maxHeartbeats := (← read).heartbeats * 1000
  liftM (m := TermElabM) <| withCurrHeartbeats <| withTheReader Core.Context ({ · with maxHeartbeats }) <|
    tryCatchRuntimeEx (handler := fun _ => pure none) do
      let term ← instantiateMVars (← x)
      return if term.hasSorry || term.hasMVar then none else some term

def parseAs (category : Name) (text : String) : CoreM Syntax := do
  ofExcept (Parser.runParserCategory (← getEnv) category text)

def ownDefinitions (e : Expr) : CoreM (Array DefinitionVal) := do
  let env ← getEnv
  return e.getUsedConstants.filterMap fun name =>
    match env.getModuleIdxFor? name, env.find? name with
    | none, some (.defnInfo info) => if (privateToUserName name).isInternalDetail then none else info
    | _, _ => none

def proveBy (claim : Expr) (tactic : String) : SearchM (Option Expr) := attempt do
  let names := (← ownDefinitions claim).toList.map fun info => s!"_root_.{privateToUserName info.name}"
  let stx ← parseAs `tactic (tactic.replace "DEFINITIONS" (", ".intercalate names))
  let goal ← mkFreshExprSyntheticOpaqueMVar claim
  discard <| Tactic.run goal.mvarId! (Tactic.withoutRecover (Tactic.evalTactic stx))
  return goal

/-- Whether a closed proposition holds, with a proof of it or of its negation. -/
def settle (claim : Expr) (likely : Bool) : SearchM (Option (Bool × Expr)) := do
  if let some known := (← get).settled[claim]? then return known
  let found ← (← read).settling.findSomeM? fun tactic => [likely, !likely].findSomeM? fun holds =>
    return (← proveBy (if holds then claim else mkNot claim) tactic).map (holds, ·)
  modify fun t => { t with settled := t.settled.insert claim found,
                           failures := t.failures + found.isNone.toNat }
  return found

def valuesOf (type : Expr) (isInstance : Bool) : SearchM (Array (String × Expr)) := do
  if let some known := (← get).pools[type]? then return known
  let head := match ← whnfR type with
    | .sort level => if level.isAlwaysZero then "Prop" else "Type"
    | .forallE .. => "→"
    | other => toString other.getAppFn.constName
  let texts := ((← read).values.getObjValAs? (Array String) head).toOption.getD #[]
  let pool ← (if isInstance then #[""] else texts).filterMapM fun text =>
    Option.map (text, ·) <$> attempt do
      if isInstance then synthInstance type else
      Term.withSynthesize <| Term.elabTermEnsuringType (← parseAs `term text) type
  modify fun t => { t with pools := t.pools.insert type pool }
  return pool

/-- Applies a proof of a statement to the values (`none`: a hypothesis), and gets to `False`. -/
partial def refuteAt (proof type : Expr) (values : List (Option Expr)) : SearchM (Option Expr) := do
  match type.consumeMData.headBeta, values with
  | .letE _ _ value body _, _ => refuteAt proof (body.instantiate1 value) values
  | .forallE _ domain body _, value? :: values =>
    let some value ← value?.elim (return ((← settle domain true).filter (·.1)).map (·.2)) (pure ∘ some)
      | return none
    refuteAt (.app proof value) (body.instantiate1 value) values
  | claim, _ =>
    modify ({ · with satisfiable := true })
    let settled ← settle claim true
    modify fun t => { t with tested := t.tested + (settled.any (·.1)).toNat }
    return (settled.filter (!·.1)).map (·.2.app proof)

def kernelAccepts (proof type : Expr) : MetaM Bool :=
  return (Kernel.check (← getEnv) {} (← mkExpectedTypeHint proof type)).toBool

/-- Values that make a closed statement false, and a proof of its negation. Assignments come in the
order of the sum of their places in the pools. -/
partial def refute (statement : Expr) : SearchM (Option (Array String × Expr)) := do
  let effort ← read
  let going := return (← get).guesses < effort.guesses && (← inTime)
  let rec go (type : Expr) (left : Nat) (sure : Bool) (shown : Array String)
      (values : Array (Option Expr)) : SearchM (Option (Array String × Expr)) := do
    modify fun t => { t with guesses := t.guesses + 1 }
    match type.consumeMData.headBeta with
    | .letE _ _ value body _ => go (body.instantiate1 value) left sure shown values
    | .forallE name domain body binder =>
      if !body.hasLooseBVars && (guessTruth domain).isSome || (← isProp domain) then
        let holds := guessTruth domain
        if holds == false then return none
        go (body.instantiate1 (mkApp (mkConst ``lcProof) domain)) left (sure && holds.isSome) shown (values.push none)
      else
        let pool ← valuesOf domain binder.isInstImplicit
        (pool.extract 0 (left + 1)).zipIdx.findSomeM? fun ((text, value), place) => do
          unless ← going do return none
          let shown := if text.isEmpty then shown else shown.push s!"{name.eraseMacroScopes} = {text}"
          go (body.instantiate1 value) (left - place) sure shown (values.push value)
    | claim =>
      if left > 0 then return none
      modify fun t => { t with satisfiable := t.satisfiable || sure }
      let (holds, t) := (guessTruth claim, ← get)
      if holds == true then
        set { t with tested := t.tested + sure.toNat }
        return none
      unless sure && holds.isSome do
        if t.proofs ≥ effort.proofs || t.failures ≥ effort.failures then return none
        set { t with proofs := t.proofs + 1 }
      withLocalDeclD `statement statement fun assumed => do
        let some absurd ← refuteAt assumed statement values.toList | return none
        let proof ← mkLambdaFVars #[assumed] absurd
        return if ← kernelAccepts proof (mkNot statement) then some (shown, proof) else none
  if statement.hasMVar || statement.hasSorry || !(← isProp statement) then return none
  (List.range 64).findSomeM? fun size => do
    if ← going then go statement size true #[] #[] else return none

/-- One instance of a statement over all universes, which is enough to refute it. -/
def atLowestUniverse (statement : Expr) : Expr :=
  let names := (collectLevelParams {} statement).params.toList
  statement.instantiateLevelParams names (names.map fun _ => .zero)

end Worker.Counterexamples
