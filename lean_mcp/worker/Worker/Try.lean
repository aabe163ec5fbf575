import Worker.Refute
import Worker.Session
/-! Trying tactics at a place in a proof.

The tactics are spliced into the command's syntax and the command is elaborated again, from the
state before it, so the theorem cannot prove itself. Tactics before the place are not run again.
Everything after it is admitted. -/
open Lean Elab Tactic Meta

namespace Worker

/-- What the last of the spliced tactics did, each time that the proof reached it. -/
structure Attempt where
  before : Array String := #[]
  error : Option String := none
  errorName : Option Name := none
  goals : Array String := #[]
  /-- The constants that the finished term cites, apart from the lemmas made on the way. -/
  cites : Array Name := #[]
  recursive : Bool := false
  suggestion : Option String := none
  /-- Values for which the goal is false, and the hypotheses that were not checked for them. -/
  counterexample : Option (String × Array String) := none
  /-- Has the kernel check the term by itself. -/
  recheck : Unit → Bool := fun _ => false

initialize attempts : IO.Ref (Array Attempt) ← IO.mkRef #[]
/-- The last run of a spliced command. The next one reuses the steps that the two share. -/
initialize lastTry : IO.Ref (Option Live) ← IO.mkRef none

/-- The metavariable that remembers the goal, in a place that survives the reuse of tactics. -/
def rootMark : MVarId := ⟨`leanMcp.root⟩

def evalEnter : Tactic := fun _ => do
  rootMark.assign (.app (.mvar (← getMainGoal)) (mkRawNatLit (← getMCtx).mvarCounter))

def evalAdmit : Tactic := fun _ => do
  (← getUnsolvedGoals).forM (admit ·)
  setGoals []

def evalStep : Tactic := fun stx => do
  let earlier := (← Core.getMessageLog).toList.length
  -- Some tactics, such as `done`, log their error and then abort with no text.
  try Term.withoutErrToSorry <| withoutRecover <| evalTactic stx[0] finally
    if let some message := ((← Core.getMessageLog).toList.drop earlier).find? (·.severity == .error) then
      throwError message.data

/-- Inspects the term for the original goal, now that no goal is left. -/
def closedAttempt (before : Environment) : TacticM Attempt := do
  let some (.app (.mvar root) (.lit (.natVal older))) ← getExprMVarAssignment? rootMark
    | throwError "the goal was lost"
  root.withContext do
    let term ← instantiateMVars (.mvar root)
    let type ← instantiateMVars (← root.getType)
    if term.hasSorry then throwError "closes the goal only with `sorry`"
    if type.hasSyntheticSorry then throwError "the goal itself has an error"
    if ← (← getMVars term).anyM fun hole => return (← hole.getDecl).index ≥ older then
      throwError "leaves holes in the term"
    let recursive ← (collectFVars {} term).fvarIds.anyM fun id => return (← id.getDecl).isAuxDecl
    let (env, context) := (← getEnv, ← instantiateLCtxMVars (← getLCtx))
    let typed ← mkExpectedTypeHint term type
    return { cites := ← citedBy term before, recursive,
             recheck := fun _ => (Kernel.check env context typed).toBool }

/-- A general lemma among the hypotheses is beyond a quick proof, so it is assumed, and named. -/
def refutedAttempt (effort : Effort) (before : Environment) : TacticM Attempt := withMainContext do
  let context ← (← getLCtx).getFVars.filterM fun x => return !(← x.fvarId!.getDecl).isImplementationDetail
  let lemmas ← context.filterM fun x => do
    let type ← instantiateMVars (← inferType x)
    return type.isForall && !type.hasFVar && (← isProp type)
  let target ← getMainTarget
  let statement ← instantiateMVars (← mkForallFVars (context.filter (!lemmas.contains ·)) target)
  if statement.hasFVar || (target.isFalse && !lemmas.isEmpty) then return {}
  let some (values, proof) ← withLCtx {} #[] <| (refute (atLowestUniverse statement)).start effort
    | return {}
  let assumed ← lemmas.mapM (toString <$> ppExpr ·)
  return { counterexample := (", ".intercalate values.toList, assumed), cites := ← citedBy proof before }

/-- The request being served, the environment before the command, and whether the place stands for
several goals, as after `<;>`. -/
initialize trying : IO.Ref (Option (Request × Environment × Bool)) ← IO.mkRef none

def evalProbe : Tactic := fun stx => do
  let shown : TacticM (Array String) := do (← getUnsolvedGoals).toArray.mapM (toString <$> ppGoal ·)
  let some (r, env, several) ← trying.get | throwError "no tactic is being tried"
  let before ← shown
  r.emit (json% { reached: true })
  let failed (error : Exception) : TacticM Attempt :=
    return { error := ← error.toMessageData.toString, errorName := error.toMessageData.errorName? }
  let attempt ← tryCatchRuntimeEx (handler := failed) do
    if let some effort := r.get? Effort "effort" then return ← refutedAttempt effort env
    evalStep stx
    let goals ← shown
    let attempt ← if goals.isEmpty then closedAttempt env else pure { goals }
    let offered (tree : InfoTree) := (tree.findInfo? (suggestionOf · |>.isSome)).bind suggestionOf
    return { attempt with suggestion := (← getInfoTrees).toList.findSome? offered }
  attempts.modify (·.push { attempt with before })
  -- Only a closed goal needs the rest of the theorem and the kernel.
  if (r.get? Effort "effort").isSome then throwInterruptException
  unless attempt.error.isNone && (attempt.goals.isEmpty || several) do throwInterruptException
  evalAdmit stx

def registerTry : IO Unit := do
  registerTactic `leanMcp.enter evalEnter
  registerTactic `leanMcp.step evalStep
  registerTactic `leanMcp.probe evalProbe
  registerTactic `leanMcp.admit evalAdmit

def admitNode : Syntax := mkNode `leanMcp.admit #[]

def sequence (tactics : Array Syntax) : Syntax :=
  mkNode ``Parser.Tactic.tacticSeq
    #[mkNode ``Parser.Tactic.tacticSeq1Indented #[mkNullNode (mkSepArray tactics mkNullNode)]]

/-- Where a sequence keeps its tactics, which alternate with separators. -/
def stepsIndex? (stx : Syntax) : Option Nat :=
  if stx.isOfKind ``Parser.Tactic.tacticSeq1Indented then some 0
  else if stx.isOfKind ``Parser.Tactic.tacticSeqBracketed then some 1 else none

def tacticsIn (stx : Syntax) : Array Syntax :=
  (collect stx (stepsIndex? · |>.isSome)).flatMap fun seq => seq[(stepsIndex? seq).getD 0].getSepArgs

def covers (stx : Syntax) (byte : Nat) : Bool :=
  (startOf stx).any (· ≤ byte) && (stopOf stx).any (byte < ·)

/-- The first `sorry` of the line, else its first tactic, else the next one, else a term proof.
Given a column, what stands there comes first. The flag says whether it is a tactic. -/
def findTarget (stx : Syntax) (start stop : Nat) (byte? : Option Nat) : Option (Syntax × Bool) :=
  let sorries := collect stx isSorry
  let tactics := (tacticsIn stx).qsort fun a b => (startOf a).getD 0 < (startOf b).getD 0
  let between (start stop : Nat) (stx : Syntax) := (startOf stx).any fun at_ => start ≤ at_ && at_ < stop
  let pointed := byte?.bind fun byte => sorries.find? (covers · byte)
    <|> (tactics.filter fun tactic => covers tactic byte && between start stop tactic).back?
  let start := byte?.getD start
  let enclosing := (tactics.filter fun tactic => covers tactic start && (tacticsIn tactic).isEmpty).back?
  let found := pointed <|> sorries.find? (between start stop) <|> tactics.find? (between start stop)
    <|> enclosing <|> (sorries ++ tactics).find? (between start ((stopOf stx).getD 0))
  match found with
  | some target => some (target, !target.isOfKind ``Parser.Term.sorry)
  | none => ((collect stx (·.isOfKind ``Parser.Command.declValSimple)).find?
      fun body => (stopOf body).any (start < ·)).map (·[1], false)

/-- Puts `new` in the place of `target` and admits everything after it. -/
partial def spliceAt (target new : Syntax) (stx : Syntax) : Syntax :=
  let byte := (startOf target).getD 0
  if stx.getKind == target.getKind && startOf stx == byte && stopOf stx == stopOf target then new
  else if (stopOf stx).all (· ≤ byte) then stx
  else if !covers stx byte && stx.isOfKind ``Parser.Termination.suffix then stx
  else if !covers stx byte && stx.isOfKind ``Parser.Tactic.tacticSeq then sequence #[admitNode]
  else match stepsIndex? stx with
    | some i =>
      let steps := stx[i].getArgs.takeWhile fun step => (startOf step).all (· ≤ byte)
      let steps := if steps.size % 2 == 1 then steps.push mkNullNode else steps
      stx.setArg i (mkNullNode ((steps.map (spliceAt target new)).push admitNode))
    | none => stx.setArgs (stx.getArgs.map (spliceAt target new))

/-- Why a goal that was closed does not count, if so. -/
def objection (entry : Entry) (parsed : Parsed) (target : Syntax) (map : FileMap) (outcome : Outcome)
    (done : Array Attempt) : Option String :=
  let errors := outcome.notes.filter (·.isError)
  let bodies := (collect parsed.stx isBody).filter (covers · ((startOf target).getD 0))
  let body := map.toPosition ⟨(bodies[0]?.bind startOf).getD parsed.next.pos.byteIdx⟩
  -- An error that was in the proof before is not this tactic's. But it turns off the termination
  -- check, and Lean may drop the term before the kernel sees it.
  let ours (note : Note) := done.any (·.recursive) || Position.lt ⟨note.line, note.column - 1⟩ body
    || !entry.notes.any fun old => old.line == note.line && old.column == note.column && old.isError
  let hints := collect parsed.stx (·.isOfKind ``Parser.Termination.suffix)
  if let some note := errors.find? ours then some note.text
  else if done.any (·.recursive) && (!parsed.notes.isEmpty || hints.any (·.find? isSorry |>.isSome)) then
    some "uses the theorem itself, and its termination is not proved"
  else if (!errors.isEmpty || !parsed.notes.isEmpty) && !done.all (·.recheck ()) then
    some "the kernel did not confirm the term"
  else none

/-- Given an `effort`, a search for a counterexample takes the place of the last step. -/
def tryTactics (r : Request) : IO Json := do
  let line ← r.get Nat "line"
  let doc ← r.document
  let byte? := (r.get? Nat "column").map (doc.byteAt line ·)
  let (start, stop) := (doc.byteAt line, doc.lineEnd line)
  let i := doc.indexAt (byte?.getD (max start (stop - 1)))
  let some entry := doc.entries[i]? | return json% { missing: true }
  let parsed ← doc.parse i
  let some (target, isTactic) := findTarget parsed.stx start stop byte? | return json% { missing: true }
  -- The tactics go after the command, so that nothing in it moves and they cannot escape it.
  let mut input := splice doc.input entry.stop doc.text.utf8ByteSize ""
  let mut steps := #[]
  for text in ← r.get (Array String) "steps" do
    let size := input.endPos.byteIdx
    input := splice input size size ("\n" ++ text)
    match parseTactics input (doc.stage i).state (size + 1) with
    | .ok step => steps := steps.push step
    | .error error => return json% { "syntax": $error }
  let doc ← r.prepare doc i (steps.foldl (fun traits step => traitsOf step traits) parsed.shape.traits)
  let nonce := mkAtom (← r.get String "id")
  let tactics := #[(mkNode `leanMcp.enter #[]).raw] ++ steps.pop.map (mkNode `leanMcp.step #[·])
    |>.push (mkNode `leanMcp.probe #[steps.back!, nonce])
  let focused := mkNode ``Parser.Tactic.focus #[mkAtomFrom target "focus" true, sequence tactics]
  let new := if isTactic then focused.raw else
    mkNode ``Parser.Term.byTactic #[mkAtomFrom target "by" true, sequence #[focused]]
  let state := (doc.stage i).state
  let old? := ((← lastTry.get).filter (address ·.before == address state.env)) <|> entry.live?
  let state := { state with scopes := state.scopes.modifyHead fun scope =>
    { scope with opts := warningAsError.set scope.opts false } }
  attempts.set #[]
  let place := doc.input.fileMap.toPosition ⟨(startOf target).getD 0⟩
  let several : Bool := 1 < entry.result.holes.countP fun hole =>
    hole.line + entry.line == place.line + entry.ranAt && hole.column == place.column + 1
  trying.set (r, state.env, several)
  let run ← r.run input { parsed with stx := spliceAt target new parsed.stx } state old?
  let some outcome ← IO.wait run.outcome | throw (.userError "the tactic did not finish")
  lastTry.set run.live
  let done ← attempts.swap #[]
  let some last := done.back? | return json% { unreached: $(entry.report) }
  if (r.get? Effort "effort").isSome then
    let proved := !(← inScope run.after (doc.axioms i last.cites)).contains ``sorryAx
    return json% { counterexample: $(last.counterexample.filter fun _ => proved) }
  let goals := done.flatMap (·.goals)
  let closed := last.error.isNone && goals.isEmpty
  let axioms ← if !closed then pure {} else
    inScope run.after (doc.axioms i (done.flatMap (·.cites)))
  return json% {
    line: $(place.line), column: $(place.column + 1), term: $(!isTactic),
    inline: $(!(tacticsIn parsed.stx).any (startOf · == startOf target)),
    before: $(done.flatMap (·.before)), goals: $goals, error: $(last.error),
    errorName: $(last.errorName),
    suggestion: $(last.suggestion.filter fun _ => !several),
    objection: $(if closed then objection entry parsed target input.fileMap outcome done else none),
    axioms: $(showAxioms axioms) }

end Worker
