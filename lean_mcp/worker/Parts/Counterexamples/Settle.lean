import Counterexamples.Guess
/-! Proving or refuting a closed proposition, within the limits of a search. -/
open Lean Elab Meta

namespace Worker.Counterexamples

/-- Python chooses what to try, and for how long. -/
structure Effort where
  /-- Terms by the head of their type, the simplest first. Those that do not fit are dropped. -/
  values : Json
  /-- `DEFINITIONS` in a tactic stands for those of the project that the goal rests on. -/
  settling : Array String
  contradicting : Array String
  /-- The roots of the modules that are not the project's. -/
  libraries : Array String
  milliseconds : Nat
  heartbeats : Nat
  /-- The most assignments to guess at, to give to tactics, and that those may fail to settle. -/
  guesses : Nat
  proofs : Nat
  failures : Nat
  /-- The most heartbeats for each stage, and points for the numeric search. -/
  work : Nat
  points : Nat
  deriving FromJson

structure Value where
  term : Expr
  /-- How to show it, if not as Lean would. An instance has an empty text. -/
  text? : Option String := none
  deriving Inhabited

structure Tally where
  deadline : Nat
  /-- The kernel's present computation, and when to stop it. -/
  computing : IO.Ref (Option (IO.CancelToken × Nat))
  random : StdGen := mkStdGen
  pools : Std.HashMap Expr (Array Value) := {}
  evaluated : Std.HashMap Expr (Option (Bool × Expr)) := {}
  settled : Std.HashMap Expr (Option (Bool × Expr)) := {}
  /-- For each hypothesis and the conclusion, how often in a row the kernel could not compute it. -/
  misses : Std.HashMap Nat Nat := {}
  guesses : Nat := 0
  /-- The count of heartbeats when the stage began. -/
  began : Nat := 0
  /-- Stands for the kernel's work in this stage, which has few heartbeats for its time. -/
  charged : Nat := 0
  /-- The evaluations that took too long. -/
  stopped : Nat := 0
  seen : Std.HashSet (Array Expr) := {}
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
  let (computing, over) := (← IO.mkRef (none : Option (IO.CancelToken × Nat)), ← IO.CancelToken.new)
  discard <| BaseIO.asTask (prio := .dedicated) do
    while !(← over.isSet) do
      IO.sleep 20
      if let some (token, due) ← computing.get then
        if due < (← IO.monoMsNow) then token.set
  try
    withTheReader Core.Context (fun c => { c with options := options c.options, maxHeartbeats := 0 }) <|
      (Term.withoutErrToSorry <| (x.run effort).run' { deadline, computing }).run'
  finally over.set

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

/-- The definitions that a term mentions: the file's, and those of the modules that are `wanted`. -/
def ownDefinitions (e : Expr) (wanted : Name → Bool := fun _ => false) : CoreM (Array DefinitionVal) := do
  let env ← getEnv
  return e.getUsedConstants.filterMap fun name => do
    guard ((env.getModuleIdxFor? name).all fun i => env.header.modules[i.toNat]?.any (wanted ·.module))
    let .defnInfo info ← env.find? name | none
    guard !(privateToUserName name).isInternalDetail
    return info

/-- The project's definitions that a term rests on, the nearest first. -/
def projectDefinitions (e : Expr) : SearchM (Array DefinitionVal) := do
  let libraries := (← read).libraries
  let wanted (module : Name) := !libraries.contains module.getRoot.toString
  let mut found ← ownDefinitions e wanted
  for i in [:30] do
    let some next := found[i]? | break
    for info in ← ownDefinitions next.value wanted do
      unless found.any (·.name == info.name) || isAuxRecursor (← getEnv) info.name do found := found.push info
  found.filterM fun info => return !(← isProjectionFn info.name)

def proveBy (claim : Expr) (tactic : String) : SearchM (Option Expr) := do
  let names := (← projectDefinitions claim).toList.map fun info => s!"_root_.{privateToUserName info.name}"
  attempt do
    let stx ← parseAs `tactic (tactic.replace "DEFINITIONS" (", ".intercalate names))
    let goal ← mkFreshExprSyntheticOpaqueMVar claim
    discard <| Tactic.run goal.mvarId! (Tactic.withoutRecover (Tactic.evalTactic stx))
    return goal

/-- Whether the kernel accepts a proof. `none` if that takes long, as a computation may never end. -/
def kernelSays (proof type : Expr) : SearchM (Option Bool) := do
  let (token, computing) := (← IO.CancelToken.new, (← get).computing)
  let (env, options) := ((← getEnv).toKernelEnv, maxHeartbeats.set (← getOptions) 0)
  let claim := Declaration.thmDecl { name := `_leanMcp.claim, levelParams := [], type, value := proof }
  let start ← IO.monoMsNow
  computing.set (some (token, start + 200))
  let answer ← IO.lazyPure fun _ => env.addDecl options claim token
  computing.set none
  let slow := (← IO.monoMsNow) - start - 10
  modify fun t => { t with charged := t.charged + 15000 * (1 + slow) }
  return if ← token.isSet then none else answer.toBool

/-- An instance that decides a proposition, which may be hidden in the project's definitions. -/
def decider (claim : Expr) : SearchM (Option Expr) := do
  let find (claim : Expr) : TermElabM Expr := synthInstance (mkApp (mkConst ``Decidable) claim)
  if let some found ← attempt (find claim) then return found
  let names := (← projectDefinitions claim).filter (·.type.getForallBody.isProp) |>.map (·.name)
  if names.isEmpty then return none
  attempt <| find =<< transform claim (pre := fun e => do
    unless e.getAppFn.constName?.any names.contains do return .continue
    let some body ← unfoldDefinition? e | return .continue
    return .visit (← whnfCore body))

/-- Whether a closed proposition holds, with a proof of it or of its negation, by computation. -/
def evaluate (claim : Expr) : SearchM (Option (Bool × Expr)) := do
  if let some known := (← get).evaluated[claim]? then return known
  let mut proofs := #[]
  if let some inst ← decider claim then
    proofs := #[(true, ``of_decide_eq_true), (false, ``of_decide_eq_false)].map fun (holds, rule) =>
      (holds, mkApp3 (mkConst rule) claim inst (mkApp2 (mkConst ``Eq.refl [1]) (mkConst ``Bool) (toExpr holds)))
  else if let some (_, left, _) := claim.eq? then
    proofs := #[(true, ← mkEqRefl left)]
  let mut found := none
  for (holds, proof) in proofs do
    let some accepted ← kernelSays proof (if holds then claim else mkNot claim)
      | modify fun t => { t with stopped := t.stopped + 1 }; break
    if accepted then found := some (holds, proof); break
  modify fun t => { t with evaluated := t.evaluated.insert claim found }
  return found

/-- As `evaluate`, and failing that, by tactics. -/
def settle (claim : Expr) : SearchM (Option (Bool × Expr)) := do
  if let some known := (← get).settled[claim]? then return known
  if let some known ← evaluate claim then return known
  let likely := guessTruth claim != false
  let found ← (← read).settling.findSomeM? fun tactic => [likely, !likely].findSomeM? fun holds =>
    return (← proveBy (if holds then claim else mkNot claim) tactic).map (holds, ·)
  modify fun t => { t with settled := t.settled.insert claim found,
                           failures := t.failures + found.isNone.toNat }
  return found

def kernelAccepts (proof type : Expr) : MetaM Bool :=
  return (Kernel.check (← getEnv) {} (← mkExpectedTypeHint proof type)).toBool

end Worker.Counterexamples
