import Core.Plugins
import Core.Request
import Core.Resume
/-! Parsing and running one command, and what is remembered of it once all its tasks are done. -/
open Lean Elab Language

namespace Worker

structure Parsed where
  stx : Syntax
  /-- Where parsing began and where the first token is. They differ after a syntax error. -/
  start : Nat
  first : Nat
  line : Nat
  next : Parser.ModuleParserState
  notes : Array Note
  shape : Shape

def parse (input : Parser.InputContext) (state : Command.State) (at_ : Parser.ModuleParserState) :
    BaseIO Parsed := do
  let (stx, next, log) := Parser.parseCommand input (parserContext state) at_ {}
  let first := (startOf stx).getD at_.pos.byteIdx
  return { stx, start := at_.pos.byteIdx, first, line := (input.fileMap.toPosition ⟨first⟩).line,
           next, notes := ← notesOf log, shape := shapeOf stx state.scopes.head! }

/-- A `sorry` and the goal that it stands for. -/
structure Hole where
  line : Nat
  column : Nat
  goal : String
  deriving ToJson, BEq

structure Outcome where
  notes : Array Note := #[]
  holes : Array Hole := #[]
  hasSorry : Bool := false
  /-- The constants that it added, and the file's constants that these mention. -/
  names : Array Name := #[]
  uses : Array Name := #[]
  /-- Those of `uses` that occur outside proofs of theorems, where the kernel may unfold them. -/
  dataUses : Array Name := #[]
  /-- As `uses` and `dataUses`, with the imported constants too. -/
  cites : Array Name := #[]
  dataCites : Array Name := #[]
  /-- Whether computing with its definitions or statements can make the kernel evaluate a proof. -/
  evaluates : Thunk Bool := .pure false
  /-- It has a `sorry` outside a proof, or a `panic!`. Both record their position in the term. -/
  embedsPosition : Bool := false
  /-- All that it could observe, with the plugins that it could reach. -/
  traits : List Traits := []
  /-- The statement of a theorem that was proved in a task of its own, reached the kernel, and
  declared nothing that has a name of the user's, as `let rec` does. -/
  statement? : Option ConstantVal := none
  /-- A failed theorem whose termination check was skipped. Its proof is a bare `sorry`, and its info
  trees lack the termination hints. -/
  abridged : Bool := false
  deriving Inhabited

def Outcome.volatile (outcome : Outcome) : Bool := outcome.traits.any (·.volatile)

/-- The heavy remains of a run. They hold on to the whole text that was current then. -/
structure Live where
  stx : Syntax
  map : FileMap
  first : Nat
  before : Environment
  snapshot : SnapshotTask DynamicSnapshot
  trees : Task (PersistentArray InfoTree)
  resume? : Option Resume := none

structure Run where
  live : Live
  after : Command.State
  /-- It left a proof to a task of its own. -/
  async : Bool
  /-- The plugins that the next command can reach. -/
  plugins : Task (Array Plugin)
  /-- `none` if the job was cancelled before the command had finished. -/
  outcome : Task (Option Outcome)

def showGoals (context : ContextInfo) (mctx : MetavarContext) (goals : List MVarId) :
    IO (Array String) :=
  { context with mctx }.runMetaM {} <| goals.toArray.mapM (toString <$> Meta.ppGoal ·)

def showExpectedType (context : ContextInfo) (info : TermInfo) : IO String :=
  context.runMetaM info.lctx do
    let type ← info.expectedType?.getDM (Meta.inferType info.expr)
    toString <$> Meta.ppGoal (← Meta.mkFreshExprMVar type).mvarId!

def holesOf (live : Live) (printsGoals := true) : IO (Array Hole) := do
  let mut holes : Array Hole := #[]
  for (context, info) in infosOf live.trees.get (isSorry ·.stx) do
    let some start := startOf info.stx | continue
    let ⟨line, column⟩ := live.map.toPosition ⟨start⟩
    let goals ← match info with
      | .ofTacticInfo info =>
        let goals := info.goalsBefore.take 1
        if printsGoals then showGoals context info.mctxBefore goals else pure (goals.toArray.map fun _ => "")
      | .ofTermInfo info =>
        -- The tactic expands to the term, at the same place.
        if holes.any (fun hole => hole.line == line && hole.column == column + 1) then pure #[]
        else pure #[← if printsGoals then showExpectedType context info else pure ""]
      | _ => pure #[]
    for goal in goals do
      let hole : Hole := { line, column := column + 1, goal }
      unless holes.contains hole do holes := holes.push hole
  return holes

/-- The kernel evaluates a proof only for a recursor that makes data from one, such as `And.rec` or
`Acc.rec`. `Eq.rec` compares types instead, and `False.rec` never fires. -/
def evaluatesProofs (env : Environment) (roots : Array Name) : Bool := Id.run do
  let mut seen : NameHashSet := {}
  let mut todo := roots
  while let some name := todo.back? do
    todo := todo.pop
    if seen.contains name then continue
    seen := seen.insert name
    match env.toKernelEnv.find? name with
    | some (.defnInfo info) => todo := todo ++ info.value.getUsedConstants
    | some (.recInfo info) =>
      let some type := env.toKernelEnv.find? info.getMajorInduct | return true
      if type.type.getForallBody.isProp && !info.k && !info.rules.isEmpty
          && info.levelParams.length > type.levelParams.length then return true
    | _ => pure ()
  return false

def observations (live : Live) (shape : Shape) (env : Environment) (plugins : Array Plugin)
    (notes : Array Note) (used : Array Name) : List Traits :=
  let trace : Trace := live.trees.get.foldl Trace.add {}
  let line (offset : Nat) := (live.map.toPosition ⟨live.first + offset⟩).line
  -- A message on another command's text, such as a `variable`, is placed by the state.
  let stray := notes.any fun note => note.line < line 0 || note.line > line shape.size
  let did := if notes.isEmpty then trace.traits else trace.traits.addWord printsWord
  let replaced := trace.handlers.any (isForeign env)
  let found := reach plugins [shape.traits, { did with reads := did.reads || stray || replaced }]
  let volatile := found.any (·.runs) && (traitsOfCode env (used ++ trace.constants.toArray)).volatile
  found ++ [{ volatile := volatile }]

def outcomeOf (live : Live) (shape : Shape) (state : Command.State) (tree : SnapshotTree)
    (added : Array ConstantInfo) (plugins : Array Plugin) (printsGoals := true) : IO Outcome := do
  let notes ← tree.getAll.flatMapM (notesOf ·.diagnostics.msgLog)
  let names := added.map (·.name)
  let transient := if shape.role == .theorem then #[] else
    live.trees.get.toArray.flatMap (transientConstants live.before)
      |>.filter (!names.contains ·.name)
  let mut data := #[]
  let mut proofs := #[]
  for info in added ++ transient do
    let value := (valueOf info).elim #[] (·.getUsedConstants)
    if info matches .thmInfo _ || !names.contains info.name then proofs := proofs ++ value
    else data := data ++ value
    -- Auxiliary lemmas of a proof state facts from inside that proof.
    if info matches .thmInfo _ && (privateToUserName info.name).isInternalDetail then
      proofs := proofs ++ info.type.getUsedConstants
    else data := data ++ info.type.getUsedConstants
  let own (used : Array Name) := used.filter (state.env.getModuleIdxFor? · |>.isNone)
  let dataSorry := data.contains ``sorryAx
  let hasSorry := dataSorry || proofs.contains ``sorryAx || notes.any (·.sorry)
  let declares := names.any fun name =>
    let name := privateToUserName name
    name != shape.name && shape.name.isPrefixOf name && !name.isInternal
      && !name.components.any (isAuxiliaryWord <| lastWord ·)
  let main := added.find? (privateToUserName ·.name == shape.name && !declares)
  let holes ← if hasSorry || notes.any (·.isError) then holesOf live printsGoals else pure #[]
  return {
    abridged := ← live.resume?.elim (pure false) (·.skipped.get)
    notes, holes, hasSorry, names, uses := own (data ++ proofs), dataUses := own data
    cites := data ++ proofs, dataCites := data
    embedsPosition := dataSorry || data.contains ``panicWithPosWithDecl
    traits := observations live shape state.env plugins notes (data ++ proofs)
    evaluates :=
      let env := state.env
      .mk fun _ => evaluatesProofs env data
    statement? := (main.filter fun _ => !state.infoState.lazyAssignment.isEmpty).map (·.toConstantVal) }

/-- What Python is told of a command. `shift` is how many lines it has moved since it ran. -/
def report (line : Nat) (name : Name) (parseNotes : Array Note) (outcome : Outcome)
    (shift : Int := 0) : Json :=
  let move (n : Nat) := (n + shift).toNat
  let notes := outcome.notes.map fun n => { n with line := move n.line, endLine := move n.endLine }
  json% {
    line: $line, name: $(if name.isAnonymous then "" else name.toString),
    notes: $(parseNotes ++ notes), «sorry»: $(outcome.hasSorry),
    holes: $(outcome.holes.map fun hole => { hole with line := move hole.line }) }

/-- In a kept state, `variable`s have their old offsets. Linters would take those that now lie inside
a command for part of it, so these move to the start of the text. -/
def withVariablesBefore (byte : Nat) (state : Command.State) : Command.State :=
  let moved (binder : Syntax) := if (stopOf binder).all (· ≤ byte) then binder else
    binder.rewriteBottomUp fun stx => match stx.getInfo? with
      | some (.original leading _ trailing _) => stx.setInfo (.original leading 0 trailing 0)
      | _ => stx
  { state with scopes := state.scopes.modifyHead fun scope =>
    { scope with varDecls := scope.varDecls.map (⟨moved ·⟩) } }

/-- Starts a command and returns when the next one can start. If `old?` ran on the same state,
the tactics that come before the first difference do not run again. -/
def Request.run (r : Request) (input : Parser.InputContext) (parsed : Parsed)
    (before : Command.State) (old? : Option Live := none) (earlier : Array Syntax := #[])
    (plugins : Task (Array Plugin) := .pure #[]) (shortcuts : Shortcuts := .none) : IO Run := do
  r.job.check
  let { stx, line, shape, .. } := parsed
  let announce := shape.role != .terminal
  if announce then r.emit (json% { started: $(report line shape.name #[] {}) })
  let cancel ← IO.CancelToken.new
  let elaborating ← IO.Promise.new (α := DynamicSnapshot)
  let remaining ← IO.Promise.new (α := SnapshotTree)
  let snapshot : SnapshotTask DynamicSnapshot :=
    { stx? := stx, cancelTk? := cancel, task := elaborating.resultD default }
  let tasks := #[snapshot.map (sync := true) toSnapshotTree,
    { stx? := stx, cancelTk? := none, task := remaining.resultD default }]
  let result ← IO.Promise.new (α := Option Outcome)
  let started : Started := { map := input.fileMap, line, tasks, abandon := result.resolve none }
  r.job.add started
  r.watch started
  -- Lean compares byte offsets, but the messages that it reuses have lines and columns.
  let fits (old : Live) := address old.before == address before.env
    && old.map.toPosition ⟨old.first⟩ == input.fileMap.toPosition ⟨parsed.first⟩
  let old? := old?.filter fits
  let resumed? ← (Resume.start shortcuts input.fileMap.source stx shape snapshot (old?.bind (·.resume?))).run
  let (hooked, unhook) ← resumed?.elim (pure (input, pure ())) (·.2.install input)
  let state ← elaborateCommand hooked parsed.start stx earlier (withVariablesBefore parsed.first before)
    { old? := old?.map fun old => ⟨old.stx, old.snapshot⟩, new := elaborating } cancel
  let diagnostics ← Snapshot.Diagnostics.ofMessageLog state.messages
  let later : SnapshotTree := ⟨{ diagnostics }, state.snapshotTasks⟩
  remaining.resolve later
  let live : Live :=
    { stx, map := input.fileMap, first := parsed.first, before := before.env, snapshot,
      resume? := resumed?.map (·.1),
      trees := state.infoState.substituteLazy.map (sync := true) (·.trees) }
  let tree : SnapshotTree := ⟨default, tasks⟩
  let added := state.env.checked.map fun _ => newConstants before.env state.env
  let plugins := added.bind (sync := true) fun added =>
    let new := pluginsAdded state.env added
    if new.isEmpty then plugins else plugins.map (· ++ new)
  let done := (← tree.waitAll).bind (sync := true) fun _ => plugins
  let finish : IO Outcome := do
    unhook
    r.job.check
    let outcome ← outcomeOf live shape state tree added.get plugins.get r.printsGoals
    live.resume?.forM (·.finish input.fileMap snapshot later (outcome.holes.map (·.line)) added.get)
    if announce then r.emit (json% { finished: $(report line shape.name parsed.notes outcome) })
    return outcome
  BaseIO.chainTask done fun _ => do result.resolve (← finish.toBaseIO).toOption
  let after := { state with messages := {}, traceState := {}, snapshotTasks := #[], infoState := {} }
  return { live, after, plugins, outcome := result.resultD none,
           async := !state.infoState.lazyAssignment.isEmpty }

/-- The header of a text, whose imports this process has loaded. -/
structure Opening where
  header : Syntax
  next : Parser.ModuleParserState
  notes : Array Note
  state : Command.State
  plugins : Task (Array Plugin)
  overlay : Overlay

def Request.open (r : Request) (input : Parser.InputContext) : IO Opening := do
  let (header, next, log) ← Parser.parseHeader input
  unless HeaderSyntax.imports header == r.env.header.imports
      && HeaderSyntax.isModule header == r.env.header.isModule do
    throw (.userError "the text has other imports than this process")
  return { header, next, state := Command.mkState r.env {} r.options,
           plugins := ← pluginsOfImports r.env, overlay := r.overlay,
           notes := ← notesOf (headerMessages r.env r.options input header log) }

end Worker
