import Race
/-! Runs a theorem with another proof, and leaves the document alone. It measures the run, and keeps
the state before each tactic, so that a race can start from any of them at no cost.

Offsets are bytes from the start of the body. -/
open Lean Elab Tactic Meta

namespace Worker.Rehearsal

/-- One run of a tactic. After `<;>`, a tactic runs once for each goal. -/
structure Pass where
  span : Nat × Nat
  before : List MVarId × MetavarContext
  /-- `none` if it failed, as one inside `try` may. -/
  after : Option (List MVarId × MetavarContext)
  heartbeats : Nat
  resume : IO.CancelToken → TacticM Attempt → EIO Exception Attempt

structure Recording where
  before : Environment
  /-- Of the whole command, with the byte at which it starts. -/
  text : String × Nat
  passes : Array Pass

initialize passes : IO.Ref (Array Pass) ← IO.mkRef #[]
initialize recordings : IO.Ref (List Recording) ← IO.mkRef []

def spanOf (stx : Syntax) : Nat × Nat := ((startOf stx).getD 0, (stopOf stx).getD 0)

def evalRecorded : Tactic := fun stx => do
  let state : TacticM _ := return (← getUnsolvedGoals, ← getMCtx)
  let before ← state
  let start ← Race.detached (← IO.CancelToken.new) (id : TacticM Attempt → _)
  let resume (cancel : IO.CancelToken) x := start (withTheReader Core.Context ({ · with cancelTk? := cancel }) x)
  let began ← IO.getNumHeartbeats
  discard <| tryFinally' (evalTactic stx[0] *> state) fun after => do
    let heartbeats := (← IO.getNumHeartbeats) - began
    passes.modify (·.push { span := spanOf stx, before, after, heartbeats, resume })

partial def withRecorders (stx : Syntax) : Syntax :=
  if stx.isQuot then stx else
  let stx := stx.setArgs (stx.getArgs.map withRecorders)
  let recorded (steps : Syntax) := steps.setArgs <|
    steps.getArgs.mapIdx fun k step => if k % 2 == 0 then partTactic `recorded #[step] else step
  if stx.isOfKind ``Parser.Tactic.«tactic_<;>_» then recorded stx
  else (stepsIndex? stx).elim stx fun i => stx.setArg i (recorded stx[i])

/-- A term without the facts that it binds and never uses. -/
def withoutDeadFacts (term : Expr) : CoreM Expr :=
  Core.transform term (post := fun e => return .done <| match e with
    | .letE _ _ _ body _ | .app (.lam _ _ body _) _ =>
      if body.hasLooseBVar 0 then e else body.lowerLooseBVars 1 1
    | _ => e)

/-- The same for goals that read the same, also in another run. -/
def fingerprint (mctx : MetavarContext) (goals : List MVarId) : MetaM UInt64 := withMCtx mctx do
  hash <$> goals.mapM fun goal => do
    let { lctx, type, .. } ← goal.getDecl
    let decls := lctx.decls.toArray.reduceOption
    let terms := (decls.map (·.type) ++ decls.filterMap (·.value?)).push type
    let closed := (← instantiateMVars (mkAppN (mkConst .anonymous) terms)).abstract lctx.getFVars
    return mixHash (hash closed) (hash (decls.filterMap fun decl => Option.guard (!·.hasMacroScopes) decl.userName))

/-- Whether a tactic only added hypotheses of which the finished proof has no need. -/
def addsNothingUsed (all : Array Pass) (pass : Pass) : MetaM Bool := do
  let (old :: _, some (new :: _, mctx)) := (pass.before.1, pass.after) | return false
  let (some was, some now) := (mctx.findDecl? old, mctx.findDecl? new) | return false
  let added := now.lctx.getFVarIds.filter (!was.lctx.contains ·)
  if added.isEmpty || now.lctx.size != was.lctx.size + added.size then return false
  let some (_, last) := all.findSomeRev? (·.after.filter (·.2.eAssignment.contains new)) | return false
  let term ← withMCtx last (instantiateMVars (.mvar new))
  return !term.hasExprMVar && !added.any (collectFVars {} (← withoutDeadFacts term)).fvarSet.contains

def describePass (body : Nat) (all : Array Pass) (pass : Pass) : MetaM Json := do
  let (goals, mctx) := pass.before
  let target ← withMCtx mctx <| (goals.take 1).mapM fun goal => do instantiateMVars (← goal.getType)
  let goal ← fingerprint mctx goals
  return json% {
    start: $(pass.span.1 - body), stop: $(pass.span.2 - body), heartbeats: $(pass.heartbeats / 1000),
    before: $(goals.length), after: $(pass.after.map (·.1.length)),
    goal: $(goal.toNat), target: $((hash target).toNat), unused: $(← addsNothingUsed all pass),
    idle: $(← pass.after.mapM fun (goals, mctx) => (· == goal) <$> fingerprint mctx goals) }

/-- The named binders that neither the claim nor the proof needs, and whether each is a hypothesis. -/
def unusedBinders (info : ConstantInfo) : MetaM (Array (Name × Bool)) :=
  forallTelescope info.type fun binders claim => do
    let some value := (valueOf info).filter (!·.hasSorry) | return #[]
    let mut needed := collectFVars (collectFVars {} claim) (← withoutDeadFacts (value.beta binders))
    let mut unused := #[]
    for binder in binders.reverse do
      let decl ← binder.fvarId!.getDecl
      if needed.fvarSet.contains decl.fvarId || decl.userName.hasMacroScopes || decl.binderInfo.isInstImplicit
      then needed := collectFVars needed decl.type
      else unused := unused.push (decl.userName, ← isProp decl.type)
    return unused.reverse

/-- Each node that has a token, as its kind, its span and its children. A token has no kind. -/
partial def treeOf (body : Nat) (stx : Syntax) : Option Json := do
  let (start, stop) := (← startOf stx, ← stopOf stx)
  guard (start < stop)
  let kind := if stx.isIdent then "ident" else if stx.isAtom then "" else stx.getKind.toString (escape := false)
  let children := if stx.isOfKind choiceKind then stx.getArgs.take 1 else stx.getArgs
  return .arr #[kind, toJson (start - body), toJson (stop - body), .arr (children.filterMap (treeOf body))]

/-- For each `(a b : T)` of a signature, its bytes in the text and then those of its names. -/
def explicitBinders (command : Syntax) : Array (Array (Nat × Nat)) :=
  let binders := (command.find? (·.isOfKind ``Parser.Command.declSig)).elim #[] (·[0].getArgs)
  (binders.filter (·.isOfKind ``Parser.Term.explicitBinder)).map fun binder =>
    (#[binder] ++ binder[1].getArgs).map spanOf

/-- A theorem of the request's document, with the request's `paste` over the bytes `over`. -/
structure Variant where
  doc : Document
  index : Nat
  input : Parser.InputContext
  parsed : Parsed
  body : Syntax

def Variant.state (variant : Variant) : Command.State := (variant.doc.stage variant.index).state

/-- `none` if it is no theorem or example, or if the paste does not parse as a part of that command. -/
def variantOf (r : Request) : OptionT IO Variant := do
  let (start, stop) ← r.get (Nat × Nat) "over"
  let doc ← r.document
  let index := doc.indexAt start
  let old ← doc.parse index
  let paste ← r.get String "paste"
  let input := splice doc.input start stop paste
  let parsed ← parse input (doc.stage index).state (doc.parserAt index)
  guard (parsed.shape.role matches .theorem | .example)
  guard (parsed.shape.contained && parsed.notes.isEmpty && old.notes.isEmpty)
  guard (parsed.next.pos.byteIdx + stop == old.next.pos.byteIdx + start + paste.utf8ByteSize)
  let some body := parsed.stx.find? fun stx => isBody stx && startOf stx == start | failure
  return { doc := ← r.prepare doc index parsed.shape.traits, index, input, parsed, body }

def Variant.text (variant : Variant) : String × Nat :=
  (slice variant.input.fileMap.source variant.parsed.first variant.parsed.next.pos.byteIdx, variant.parsed.first)

/-- All runs on this thread, the kernel and the linters too, so the heartbeats are those of it all. -/
def Variant.record (variant : Variant) (r : Request) : IO (Run × Outcome × Array Pass × Nat) := do
  let { parsed, body, .. } := variant
  let limited (options : Options) := (r.get? Nat "heartbeats").elim options fun limit =>
    let own := maxHeartbeats.get options
    maxHeartbeats.set options (if own == 0 then limit else min own limit)
  let state := { variant.state with scopes := variant.state.scopes.modifyHead fun scope =>
    { scope with opts := Elab.async.set (limited scope.opts) false } }
  let stx ← parsed.stx.replaceM fun stx => pure (if sameNode stx body then withRecorders stx else none)
  passes.set #[]
  let began ← IO.getNumHeartbeats
  let run ← r.run variant.input { parsed with stx } state (plugins := (variant.doc.stage variant.index).plugins)
  let heartbeats := (← IO.getNumHeartbeats) - began
  let some outcome ← IO.wait run.outcome | throw (.userError "the declaration did not finish")
  r.trust #[outcome]
  let done ← passes.swap #[]
  recordings.modify fun known => { before := state.env, text := variant.text, passes := done } :: known.take 2
  return (run, outcome, done, heartbeats / 1000)

def rehearse (r : Request) : IO Json := do
  let some variant ← (variantOf r).run | return .mkObj []
  let (run, outcome, done, heartbeats) ← variant.record r
  let { doc, index, parsed, .. } := variant
  let body := (startOf variant.body).getD 0
  let env := run.after.env.setExporting false
  let main? := (outcome.names.find? (privateToUserName · == parsed.shape.name)).bind env.find?
  let recorded ← inScope run.after <| withTheReader Core.Context ({ · with maxHeartbeats := 0 }) do
    -- An `example` leaves none of its own constants behind.
    let axioms ← doc.axioms r index (outcome.cites.filter env.contains)
    return json% {
      result: $(report parsed.line parsed.shape.name #[] outcome), heartbeats: $heartbeats,
      tree: $(treeOf body variant.body), passes: $(← done.mapM (describePass body done)),
      binders: $(explicitBinders parsed.stx),
      axioms: $(axioms.toList.map (·.1)), unused: $((← main?.mapM unusedBinders).getD #[]) }
  return json% { run: $recorded }

/-- As `race`, on the state before the tactic that starts at the request's `step`. -/
def raceFromStep (r : Request) : IO Json := do
  let some variant ← (variantOf r).run | return .mkObj []
  let same (known : Recording) := address known.before == address variant.state.env && known.text == variant.text
  let done ← (((← recordings.get).find? same).map (·.passes)).getDM do return (← variant.record r).2.2.1
  let start := (startOf variant.body).getD 0 + (← r.get Nat "step")
  let some pass := done.find? (·.span.1 == start) | return .mkObj []
  let raced ← (pass.resume r.job.cancelled (Race.race r variant.state.env)).toBaseIO
  return json% { found: $((raced.toOption.map (·.found)).getD .null) }

builtin_initialize
  addOperation "rehearse" rehearse
  addOperation "raceFromStep" raceFromStep
  addTactic `recorded evalRecorded

end Worker.Rehearsal
