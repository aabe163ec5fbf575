import Core.Place
import Core.Session
/-! Trying tactics at a place in a proof.

The tactics are spliced into the command's syntax and the command is elaborated again, from the
state before it, so the theorem cannot prove itself. Tactics before the place are not run again.
Everything after it is admitted, so a closed goal says nothing yet about the text: see `paste`. -/
open Lean Elab Tactic Meta

namespace Worker

/-- What the last of the spliced tactics did, each time that the proof reached it. -/
structure Attempt where
  before : Array String := #[]
  error : Option String := none
  errorName : Option Name := none
  goals : Array String := #[]
  /-- What the tactics gave up on with `sorry`, while goals remain. -/
  admitted : Array String := #[]
  /-- Other goals were waiting behind this one. -/
  others : Bool := false
  /-- The goal is no proposition. -/
  data : Bool := false
  /-- The constants that the finished term cites, apart from the lemmas made on the way. -/
  cites : Array Name := #[]
  recursive : Bool := false
  suggestion : Option String := none
  /-- What an `Examiner` has to say. It is dropped if `cites` rests on a `sorry`. -/
  found : Json := .null
  /-- Has the kernel check the term by itself. -/
  recheck : Unit → Bool := fun _ => false

initialize attempts : IO.Ref (Array Attempt) ← IO.mkRef #[]

/-- The metavariable that remembers the goal, in a place that survives the reuse of tactics. -/
def rootMark : MVarId := ⟨`leanMcp.root⟩

def evalEnter : Tactic := fun _ => do
  let numbers := #[(← getMCtx).mvarCounter, (← getUnsolvedGoals).length]
  rootMark.assign (mkAppN (.mvar (← getMainGoal)) (numbers.map mkRawNatLit))

/-- The original goal, the number of metavariables then, and the number of goals. -/
def entered : MetaM (MVarId × Nat × Nat) := do
  let some (mkApp2 (.mvar root) (.lit (.natVal older)) (.lit (.natVal goals))) ←
    getExprMVarAssignment? rootMark | throwError "the goal was lost"
  return (root, older, goals)

def evalAdmit : Tactic := fun _ => do
  (← getUnsolvedGoals).forM (admit ·)
  setGoals []

def evalStep : Tactic := fun stx => do
  let earlier := (← Core.getMessageLog).toList.length
  -- Some tactics, such as `done`, log their error and then abort with no text.
  try Term.withoutErrToSorry <| withoutRecover <| evalTactic stx[0] finally
    if let some message := ((← Core.getMessageLog).toList.drop earlier).find? (·.severity == .error) then
      throwError message.data

/-- The types of the `sorry`s in the unfinished term, apart from those that the goal came with. -/
def admittedSoFar : MetaM (Array String) := do
  let (root, _) ← entered
  let given ← root.withContext do
    instantiateMVars (← mkForallFVars (← getLCtx).getFVars (← root.getType) (usedLetOnly := false))
  let found ← IO.mkRef #[]
  -- Under a binder, a part stays apart from the term until it has no open goal left.
  let mut parts := #[root]
  for hole in ← getMVars (.mvar root) do
    if let some delayed ← getDelayedMVarAssignment? hole then parts := parts.push delayed.mvarIdPending
  for part in parts do
    let term ← instantiateMVars (.mvar part)
    part.withContext <| forEachExpr' term fun e => do
      if e.isSorry && !e.occurs given then
        let type := toString (← ppExpr (← inferType e))
        found.modify fun found => if found.contains type then found else found.push type
      return e.hasSorry && !e.isSorry
  found.get

/-- The constants that a term cites, apart from the lemmas made for it since `before`. -/
partial def citedBy (term : Expr) (before : Environment) : CoreM (Array Name) :=
  term.getUsedConstants.flatMapM fun name => do
    if before.containsOnBranch name then return #[name]
    match valueOf (← getConstInfo name) with
    | some value => citedBy value before
    | none => return #[name]

/-- Inspects the term for the original goal, now that no goal is left. -/
def closedAttempt (before : Environment) : TacticM Attempt := do
  let (root, older, goals) ← entered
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
    return { cites := ← citedBy term before, recursive, others := goals > 1,
             data := !(← isProp type), recheck := fun _ => (Kernel.check env context typed).toBool }

/-- A part's look at the main goal, given the environment before the command. -/
abbrev Examiner := Environment → TacticM Attempt

/-- The request being served, the environment before the command, whether the place stands for
several goals, as after `<;>`, and what takes the place of the last step. -/
initialize trying : IO.Ref (Option (Request × Environment × Bool × Option Examiner)) ← IO.mkRef none

def evalProbe : Tactic := fun stx => do
  let shown : TacticM (Array String) := do (← getUnsolvedGoals).toArray.mapM (toString <$> ppGoal ·)
  let some (r, env, several, examiner?) ← trying.get | throwError "no tactic is being tried"
  let before ← shown
  r.emit (json% { reached: true })
  let failed (error : Exception) : TacticM Attempt :=
    return { error := ← error.toMessageData.toString, errorName := error.toMessageData.errorName? }
  let attempt ← tryCatchRuntimeEx (handler := failed) do
    if let some examiner := examiner? then return ← examiner env
    evalStep stx
    let goals ← shown
    let attempt ← if goals.isEmpty then closedAttempt env else pure { goals, admitted := ← admittedSoFar }
    let offered (tree : InfoTree) := (tree.findInfo? (suggestionOf · |>.isSome)).bind suggestionOf
    return { attempt with suggestion := (← getInfoTrees).toList.findSome? offered }
  attempts.modify (·.push { attempt with before })
  -- Only a closed goal needs the rest of the theorem and the kernel.
  if examiner?.isSome then throwInterruptException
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

/-- Puts `new` in the place of `target` and admits everything after it. -/
partial def spliceAt (target new : Syntax) (stx : Syntax) : Syntax :=
  let byte := (startOf target).getD 0
  if sameNode stx target then new
  else if (stopOf stx).all (· ≤ byte) then stx
  else if !covers stx byte && stx.isOfKind ``Parser.Termination.suffix then stx
  else if !covers stx byte && stx.isOfKind ``Parser.Tactic.tacticSeq then sequence #[admitNode]
  else match (stepsIndex? stx <|> convIndex? stx).filter fun _ => covers stx byte with
    | some i =>
      let steps := stx[i].getArgs.takeWhile fun step => (startOf step).all (· ≤ byte)
      let steps := (if steps.size % 2 == 1 then steps.push mkNullNode else steps).map (spliceAt target new)
      -- `conv` closes the goals that are left by itself.
      stx.setArg i (mkNullNode (if (convIndex? stx).isSome then steps else steps.push admitNode))
    | none => stx.setArgs (stx.getArgs.map (spliceAt target new))

def unterminated := "uses the theorem itself, and its termination is not proved"

/-- Why a closed goal cannot be trusted while the declaration has an error, if so. An error turns off
the termination check, and Lean may drop the term before the kernel sees it. -/
def objection (entry : Entry) (parsed : Parsed) (target : Syntax) (map : FileMap) (outcome : Outcome)
    (done : Array Attempt) : Option String :=
  let errors := outcome.notes.filter (·.isError)
  let bodies := (collect parsed.stx isBody).filter (covers · ((startOf target).getD 0))
  let body := map.toPosition ⟨(bodies[0]?.bind startOf).getD parsed.next.pos.byteIdx⟩
  let recursive := done.any (·.recursive)
  if let some note := errors.find? fun note => recursive || Position.lt ⟨note.line, note.column - 1⟩ body
  then some note.text
  else if recursive && !parsed.notes.isEmpty then some unterminated
  else if (entry.failed || !errors.isEmpty) && !done.all (·.recheck ()) then
    some "the kernel did not confirm the term"
  else none

/-- An examiner takes the place of the last step, which is only parsed. -/
def tryTactics (r : Request) (examiner? : Option Examiner := none) : IO Json := do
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
  -- It is indented so that no line of the text can be a tactic that follows it.
  let opener := if inConv parsed.stx target then "\n conv' =>\n" else "\n"
  for text in ← r.get (Array String) "steps" do
    let size := input.endPos.byteIdx
    input := splice input size size (opener ++ text)
    match parseTactics input (doc.stage i).state (size + 1) with
    | .ok step => steps := steps.push step
    | .error error =>
      return json% { "syntax": $(if opener == "\n" then error else s!"inside `conv`: {error}") }
  let doc ← r.prepare doc i (steps.foldl (fun traits step => traitsOf step traits) parsed.shape.traits)
  let nonce := mkAtom (← r.get String "id")
  let tactics := steps.pop.map (mkNode `leanMcp.step #[·] |>.raw)
    |>.push (mkNode `leanMcp.probe #[steps.back!, nonce])
  let focused := mkNode ``Parser.Tactic.focus #[mkAtomFrom target "focus" true, sequence tactics]
  let block := sequence #[mkNode `leanMcp.enter #[], focused]
  let new := if !isTactic then mkNode ``Parser.Term.byTactic #[mkAtomFrom target "by" true, block] |>.raw
    else mkNode ``Parser.Tactic.paren #[mkAtomFrom target "(" true, block, mkAtomFrom target ")" true] |>.raw
  let state := (doc.stage i).state
  let old? := ((← lastTry.get).filter (address ·.before == address state.env)) <|> entry.live?
  let state := { state with scopes := state.scopes.modifyHead fun scope =>
    { scope with opts := warningAsError.set scope.opts false } }
  attempts.set #[]
  let place := doc.input.fileMap.toPosition ⟨(startOf target).getD 0⟩
  let chained := !isSorry target && (chainedIn parsed.stx).any (sameNode target)
  let several : Bool := chained || 1 < entry.result.holes.countP fun hole =>
    hole.line + entry.line == place.line + entry.ranAt && hole.column == place.column + 1
  trying.set (r, state.env, several, examiner?)
  let run ← r.run input { parsed with stx := spliceAt target new parsed.stx } state old? (shortcuts := .steps)
  let some outcome ← IO.wait run.outcome | throw (.userError "the tactic did not finish")
  r.trust #[outcome] (repeatable := false)
  lastTry.set run.live
  let done ← attempts.swap #[]
  let some last := done.back? | return json% { unreached: $(entry.report) }
  if examiner?.isSome then
    let proved := !(← inScope run.after (doc.axioms r i last.cites)).contains ``sorryAx
    return json% { found: $(if proved then last.found else .null), error: $(last.error) }
  let goals := done.flatMap (·.goals)
  let closed := last.error.isNone && goals.isEmpty
  let axioms ← if !closed then pure {} else
    inScope run.after (doc.axioms r i (done.flatMap (·.cites)))
  let hints := collect parsed.stx (·.isOfKind ``Parser.Termination.suffix)
  let circular := closed && done.any (·.recursive) && hints.any fun hint =>
    (hint.find? fun part => isSorry part && !sameNode part target).isSome
  let ends := (endsOf parsed.stx target).map fun byte =>
    let ⟨line, column⟩ := doc.input.fileMap.toPosition ⟨byte⟩
    (line, column + 1)
  return json% {
    line: $(place.line), column: $(place.column + 1), ends: $ends, term: $(!isTactic),
    hole: $(isSorry target), others: $(done.any (·.others)),
    data: $(done.any (·.data) && parsed.shape.role == .declaration),
    before: $(done.flatMap (·.before)), goals: $goals, admitted: $(done.flatMap (·.admitted)),
    error: $(if circular then some unterminated else last.error), errorName: $(last.errorName),
    suggestion: $(last.suggestion.filter fun _ => !several),
    objection: $(if closed then objection entry parsed target input.fileMap outcome done else none),
    axioms: $(showAxioms axioms), command: $(entry.report) }

end Worker
