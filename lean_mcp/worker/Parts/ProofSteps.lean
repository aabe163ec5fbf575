import Core.Parts
import Core.Place
import Core.Session
/-! The steps of proofs and what Lean did at each, and what a change of proofs must leave alone. -/
open Lean Elab

namespace Worker.ProofSteps

/-- One run of a step. After `<;>`, a step runs once for each goal. -/
structure StepRun where
  before : Nat
  after : Nat
  data : Bool
  goal : Option String
  left : Array String
  deriving ToJson

/-- Each block, with the node that opens it, such as `by`, `·` or an alternative of `cases`. -/
partial def ownedBlocks (owner stx : Syntax) (found : Array (Syntax × Syntax) := #[]) :=
  let isBlock := (stepsIndex? stx <|> convIndex? stx).isSome
  let braces := isBlock && stx[0].isAtom
  let wraps := [nullKind, ``Parser.Tactic.tacticSeq, ``Parser.Tactic.Conv.convSeq].contains stx.getKind
  let found := if isBlock then found.push (if braces then stx else owner, stx) else found
  stx.getArgs.foldl (fun found arg => ownedBlocks (if wraps then owner else stx) arg found) found

/-- The terms after `:=`, `=>` and `from`, each with the node that it is a part of. -/
partial def valuesIn (owner stx : Syntax) (found : Array (Syntax × Syntax) := #[]) :=
  let owner := if stx.isOfKind nullKind then owner else stx
  stx.getArgs.zipIdx.foldl (init := found) fun found (arg, i) =>
    let follows := i > 0 && stx[i - 1].isAtom && [":=", "=>", "↦", "from"].contains stx[i - 1].getAtomVal
    let isBlock := arg.isOfKind ``Parser.Tactic.tacticSeq || arg.isOfKind ``Parser.Tactic.Conv.convSeq
    valuesIn owner arg (if follows && !isBlock && (startOf arg).isSome then found.push (owner, arg) else found)

/-- Whether a node such as that of `have h : P := _` has a type before its value. -/
def statesType (owner : Syntax) : Bool :=
  owner.getArgs.any fun arg => arg.isOfKind nullKind
    && (arg[0].isOfKind ``Parser.Term.typeSpec || arg[0].isToken ":")

abbrev Runs := Std.HashMap (Name × Option Nat × Option Nat) (Array (ContextInfo × TacticInfo))

def placeOf (stx : Syntax) := (stx.getKind, startOf stx, stopOf stx)

/-- A macro with several expansions leaves a node for each one that it tried. The last counts. -/
def runsOf (live : Live) : Runs :=
  (infosOf live.trees.get (· matches .ofTacticInfo _)).foldl (init := {}) fun runs (context, info) =>
    match info with
    | .ofTacticInfo info => runs.alter (placeOf info.stx) fun known =>
      ((known.getD #[]).filter (·.2.goalsBefore != info.goalsBefore)).push (context, info)
    | _ => runs

def describeRun (context : ContextInfo) (info : TacticInfo) (goal left : Bool) : IO StepRun := do
  let first := info.goalsBefore.take 1
  -- A step such as `case` need not work on the first goal.
  let data ← { context with mctx := info.mctxBefore }.runMetaM {} <| info.goalsBefore.anyM fun (goal : MVarId) =>
    goal.withContext do try return !(← Meta.isProp (← goal.getType)) catch _ => return false
  return { before := info.goalsBefore.length, after := info.goalsAfter.length, data
           goal := ← if goal then (·[0]?) <$> showGoals context info.mctxBefore first else pure none
           left := ← if left then showGoals context info.mctxAfter info.goalsAfter else pure #[] }

/-- `shift` is how far the command has moved since `stx` was parsed. `errors` are bytes of `stx`. -/
def describe (stx : Syntax) (shift : Int) (runs : Runs) (errors : Array Nat) (shown : String) : IO Json := do
  let span (stx : Syntax) := #[startOf stx, stopOf stx].map fun byte => (byte.getD 0 + shift).toNat
  let steps := (stepsIn stx).filter (stopOf · |>.isSome)
  let blocks := (ownedBlocks stx stx).map fun (owner, seq) =>
    let index := (stepsIndex? seq <|> convIndex? seq).getD 0
    (owner, seq, seq[index].getSepArgs.filter (stopOf · |>.isSome))
  let failing := errors.filterMap fun byte => (steps.filter (covers · byte)).back?
  let unfinished := blocks.filterMap fun (owner, _, own) =>
    own.back?.filter fun _ => errors.any fun byte => covers owner byte && !own.any (covers · byte)
  let described ← steps.mapM fun step => do
    let wanted (among : Array Syntax) := shown == "all" || shown == "errors" && among.any (sameNode step)
    let runs ← (runs.getD (placeOf step) #[]).mapM fun (context, info) =>
      describeRun context info (wanted failing) (wanted unfinished)
    return json% { span: $(span step), kind: $(step.getKind.toString (escape := false)), runs: $runs }
  return json% {
    steps: $described,
    blocks: $(blocks.filter (startOf ·.1 |>.isSome) |>.map fun (owner, seq, own) => json% {
      span: $(span owner), kind: $(owner.getKind.toString (escape := false)),
      conv: $((convIndex? seq).isSome), steps: $(own.map span) }),
    values: $((valuesIn stx stx).map fun (owner, value) => json% {
      span: $(span value), kind: $(value.getKind.toString (escape := false)),
      stated: $(statesType owner), ownerSpan: $(span owner), owner: $(owner.getKind.toString (escape := false)) }) }

partial def bodiesOf (stx : Syntax) : Array Syntax :=
  if isBody stx then #[stx] else stx.getArgs.flatMap bodiesOf

def outline (stx : Syntax) (shape : Shape) (first : Nat) : Json :=
  let shift (byte? : Option Nat) := byte?.getD 0 + first - (startOf stx).getD 0
  json% {
    name: $(if shape.name.isAnonymous then "" else shape.name.toString),
    «theorem»: $(shape.role == .theorem || shape.role == .example), span: $((first, first + shape.size)),
    bodies: $((bodiesOf stx).filter (startOf · |>.isSome) |>.map fun body =>
      (shift (startOf body), shift (stopOf body))) }

/-- For the commands at the request's `bytes`. One runs again only if its info trees were dropped. -/
def listSteps (r : Request) : IO Json := do
  let mut doc ← r.document
  let mut proofs := #[]
  for i in ((← r.get (Array Nat) "bytes").map doc.indexAt).toList.eraseDups do
    if doc.entries[i]?.any (·.live?.isNone) && (← r.get Bool "rerun") then doc := (← r.revive doc i).1
    let some (entry, live) := doc.entries[i]?.bind fun entry => entry.live?.map (entry, ·) | continue
    let errors := (entry.result.notes.filter (·.isError)).map fun note =>
      (live.map.ofPosition ⟨note.line, note.column - 1⟩).byteIdx
    let steps ← describe live.stx (entry.first - live.first) (runsOf live) errors (← r.get String "goals")
    proofs := proofs.push <| (outline live.stx entry.shape entry.first).mergeObj steps |>.mergeObj (json% {
      result: $(entry.report), syntaxErrors: $(entry.parseNotes.size),
      read: $((entry.start, entry.stop)) })
  return json% { proofs: $proofs }

/-- As `listSteps` for one `byte`, but nothing runs. It is for a command that does not end. -/
def parseSteps (r : Request) : IO Json := do
  let (old, input, edit?) ← r.change
  let byte ← r.get Nat "byte"
  let doc : Document := { old.take (old.untouched edit?) with input }
  let doc ← if doc.entries.isEmpty then pure { doc with opening := ← r.open input } else pure doc
  let i := (doc.entries.findIdx? (byte < ·.stop)).getD doc.entries.size
  let mut parsed ← doc.parse i
  while parsed.next.pos.byteIdx ≤ byte && parsed.shape.role != .terminal do
    parsed ← parse input (doc.stage i).state parsed.next
  let proof := (outline parsed.stx parsed.shape parsed.first).mergeObj (← describe parsed.stx 0 {} #[] "none")
  return json% { proofs: $(#[proof.mergeObj (json% {
    result: $(report parsed.line parsed.shape.name parsed.notes {}),
    syntaxErrors: $(parsed.notes.size), read: $((parsed.start, parsed.next.pos.byteIdx)) })]) }

/-- A hash of the type, and for a definition of its value without the proofs in it. -/
def meaningOf (info : ConstantInfo) (withValue : Bool) : MetaM UInt64 := do
  let stated := mixHash (hash info.type) (hash info.levelParams)
  let (.defnInfo info, true) := (info, withValue) | return stated
  if ← Meta.isProp info.type then return stated
  let erase (e : Expr) : MetaM TransformStep := do
    return if ← Meta.isProof e then .done (mkConst ``True.intro) else .continue
  return mixHash stated (hash (← Meta.transform info.value (pre := erase)))

/-- Each command's text outside its bodies, and the meaning of the constants that it declares. -/
def listStatements (r : Request) : IO Json := do
  let doc ← r.document
  let statements ← doc.entries.mapIdxM fun i entry => do
    let { first, shape, .. } := entry
    let bodies ← if shape.declares then pure #[(first + shape.body, first + shape.size)] else
      pure <| (bodiesOf (← doc.parse i).stx).filterMap fun body => return (← startOf body, ← stopOf body)
    let (text, rest) := bodies.foldl (init := ("", first)) fun (text, rest) (start, stop) =>
      (text ++ slice doc.text rest start, stop)
    let env := entry.after.state.env.toKernelEnv
    let constants := entry.result.names.filterMap fun name => (env.find? name).filter fun info =>
      !(privateToUserName name).isInternalDetail && !info.type.hasSorry
        && !isReservedName entry.after.state.env name
    let hashes (withValue : Bool) := inScope entry.after.state <| constants.mapM fun info =>
      return (info.name.toString, toString (← meaningOf info withValue))
    return json% {
      name: $(if shape.name.isAnonymous then "" else shape.name.toString), line: $(entry.line),
      text: $(text ++ slice doc.text rest (first + shape.size)),
      remnant: $(entry.failed && !shape.declares), types: $(← hashes false),
      values: $(← if entry.failed || entry.result.embedsPosition then pure #[] else hashes true) }
  return json% { statements: $statements }

builtin_initialize
  addOperation "steps" listSteps
  addOperation "parseSteps" parseSteps
  addOperation "statements" listStatements

end Worker.ProofSteps
