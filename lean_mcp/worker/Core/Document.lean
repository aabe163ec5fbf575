import Core.Replay
/-! A text with the result of each command, and the state after it.

A kept state may be out of date in known ways, its `Drift`. A command runs on such a state only
if it could not observe the difference. Otherwise the state is rebuilt first. -/
open Lean Elab

namespace Worker

structure Drift where
  /-- The state holds old proofs or old positions. -/
  proofs : Bool := false
  /-- It holds replayed proofs, which are the true ones with their auxiliary lemmas inlined. -/
  inlined : Bool := false
  /-- Theorems that the state lacks, or has though the text no longer does. -/
  names : List Name := []

def Drift.add (a b : Drift) : Drift :=
  if b.names.isEmpty && (a.proofs || !b.proofs) && (a.inlined || !b.inlined) then a else
  { proofs := a.proofs || b.proofs, inlined := a.inlined || b.inlined, names := b.names.foldl (·.insert ·) a.names }

def Drift.isEmpty (drift : Drift) : Bool := !drift.proofs && !drift.inlined && drift.names.isEmpty

def Traits.tolerate (traits : Traits) (drift : Drift) : Bool :=
  (!traits.reads || drift.isEmpty)
    && drift.names.all fun name => !traits.searches && !traits.words.contains (lastWord name)
      -- These look for `NAME_iff` beside an extensionality theorem.
      && !((lastWord name).endsWith "_iff"
        && ["ext", "bvDecide", "bvNormalize", "bvTrace"].any traits.words.contains)

structure Stage where
  state : Command.State
  drift : Drift := {}
  plugins : Task (Array Plugin)

/-- What a command was and did when it ran. Moving the command leaves this alone. -/
structure Record where
  parseNotes : Array Note
  /-- The parser was still recovering from an error at its end. -/
  recovering : Bool
  shape : Shape
  ranAt : Nat
  outcome : Task (Option Outcome)
  live? : Option Live
  /-- Later states may hold an old proof of this theorem. -/
  patched : Bool := false

/-- A command at its present place. An edit rewrites every later one, so this stays small. -/
structure Entry extends Record where
  start : Nat
  first : Nat
  stop : Nat
  line : Nat
  after : Stage

def Entry.result (entry : Entry) : Outcome := entry.outcome.get.getD {}
def Entry.notes (entry : Entry) : Array Note := entry.parseNotes ++ entry.result.notes
def Entry.failed (entry : Entry) : Bool := entry.notes.any (·.isError)

/-- A name without the number that Lean appends to make a generated one unique. -/
def stem (word : String) : String :=
  let parts := word.splitOn "_"
  if parts.length > 1 && parts.getLast!.isNat then "_".intercalate parts.dropLast else word

/-- Whether a run would have gone the same way with and without this drift: it could not observe
the drift, and no name that it used, generated or printed meets one of the drifted theorems. -/
def Outcome.ignores (outcome : Outcome) (drift : Drift) : Bool :=
  outcome.traits.all (·.tolerate drift) && (drift.names.isEmpty ||
  let { names, uses, notes, holes, traits, .. } := outcome
  let printed := (notes.map (·.text) ++ holes.map (·.goal)).flatMap (wordsOf · |>.toArray)
  let generated := names.toList.flatMap (privateToUserName · |>.components.map lastWord)
    |>.filter (fun word => !traits.head?.any (·.words.contains word)) |>.map stem
  drift.names.all fun name =>
    !printed.contains (lastWord name) && !generated.contains (stem (lastWord name))
      && !uses.any (privateToUserName · == name) && !names.any (privateToUserName · == name.getPrefix))

/-- Whether a definition or statement of these runs can make the kernel evaluate a patched proof. -/
def Overlay.evaluatedBy (overlay : Overlay) (outcomes : Array Outcome) : CoreM Bool := do
  if overlay.axioms.isEmpty || (← getEnv).header.isModule then return false
  let patched (names : Array Name) := return (← overlay.supports names).any overlay.axioms.contains
  let inData : NameHashSet := outcomes.foldr (init := {}) fun outcome found =>
    (if outcome.names.any found.contains then found.insertMany outcome.uses else found).insertMany outcome.dataUses
  outcomes.anyM fun outcome => do
    if outcome.names.any inData.contains && (← patched outcome.cites) then
      return outcomes.any fun user => !user.dataUses.isEmpty && user.evaluates.get
    return (← patched outcome.dataCites) && outcome.evaluates.get

/-- Fails unless these runs went as they would have on the imports that Lake would build. A search
finds the new theorems too, but perhaps in another order, which matters if it must be `repeatable`. -/
def Request.trust (r : Request) (outcomes : Array Outcome) (repeatable := true) : IO Unit := do
  let overlay := r.overlay
  if overlay.modules.isEmpty then return
  let drift : Drift := { proofs := true, names := (overlay.patches.flatMap (·.removed)).toList }
  let reordered := repeatable && !overlay.theorems.isEmpty
  -- These can tell a new theorem from an imported one, or need its docstring.
  let annotates (traits : Traits) :=
    ["attribute", "addDocString", "recommended_spelling", "inherit_doc", "alias"].any traits.words.contains
      && overlay.theorems.any (traits.words.contains <| lastWord ·.name)
  let observes (outcome : Outcome) := !outcome.ignores drift
    || outcome.traits.any fun traits => reordered && traits.searches || annotates traits
  if outcomes.any observes || (← inScope (Command.mkState r.env) (overlay.evaluatedBy outcomes)) then
    needsExactImports r.emit

/-- The axioms that an imported constant rests on, as the project is now. -/
def Request.axiomsOf (r : Request) (name : Name) : CoreM (Array Name) := do
  let { overlay, env, .. } := r
  if overlay.modules.isEmpty then return ← collectAxioms name
  if let some axioms := overlay.axioms.find? name then return axioms
  if overlay.staleAxioms && env.header.isModule && overlay.modules.contains (moduleOf env name) then
    needsExactImports r.emit
  return (← overlay.supports #[name]).toArray.filter (!overlay.axioms.contains ·)

def Entry.reads (entry : Entry) : Bool := entry.result.traits.any (·.reads)

def Entry.quiet (entry : Entry) : Bool :=
  entry.parseNotes.isEmpty && entry.result.notes.isEmpty && !entry.result.hasSorry

def Entry.report (entry : Entry) : Json :=
  Worker.report entry.line entry.shape.name entry.parseNotes entry.result (entry.line - entry.ranAt)

structure Document where
  input : Parser.InputContext
  opening : Opening
  /-- The commands from the start of the text. The last ones may not have been asked for yet. -/
  entries : Array Entry := #[]
  updates : Nat := 0
  /-- Gives the proofs of the commands that have not run yet. An edit drops it. -/
  build? : Option Build := none

namespace Document

def text (doc : Document) : String := doc.input.fileMap.source
def complete (doc : Document) : Bool := doc.entries.back?.any (·.shape.role == .terminal)
def reaches (doc : Document) (byte : Nat) : Bool := doc.entries.back?.any (·.stop ≥ byte)

/-- The entry before number `i`, which may be one past the last. -/
def previous? (doc : Document) (i : Nat) : Option Entry :=
  if i == 0 then none else doc.entries[i - 1]?

def stage (doc : Document) (i : Nat) : Stage :=
  (doc.previous? i).elim { state := doc.opening.state, plugins := doc.opening.plugins } (·.after)

def parserAt (doc : Document) (i : Nat) : Parser.ModuleParserState :=
  (doc.previous? i).elim doc.opening.next fun entry => parserAfter entry.stop entry.recovering

def parse (doc : Document) (i : Nat) : BaseIO Parsed :=
  Worker.parse doc.input (doc.stage i).state (doc.parserAt i)

def take (doc : Document) (n : Nat) : Document := { doc with entries := doc.entries.shrink n }

def entryOf (parsed : Parsed) (run : Run) (drift : Drift) : Entry :=
  let { start, first, line, next, shape, .. } := parsed
  { start, first, line, shape, stop := next.pos.byteIdx, recovering := next.recovering,
    parseNotes := parsed.notes, ranAt := line, outcome := run.outcome, live? := run.live,
    after := { state := run.after, drift, plugins := run.plugins } }

/-- Runs the command that comes after the first `i`. -/
def run (doc : Document) (r : Request) (i : Nat) (parsed : Parsed) (old? : Option Live := none)
    (shortcuts : Shortcuts := .steps) : IO Entry := do
  let { state, drift, plugins } := doc.stage i
  let earlier ← if parsed.shape.role == .terminal && (← hasModuleLinters) then
    (Array.range i).mapM fun k => (·.stx) <$> doc.parse k else pure #[]
  let run ← r.run doc.input parsed state old? earlier plugins shortcuts
  let abridged ← if run.live.resume?.any (·.maySkip) then (·.any (·.abridged)) <$> IO.wait run.outcome
    else pure false
  return entryOf parsed run (drift.add { proofs := abridged })

/-- As `run`, with a proof from `find`. `known` puts back what only the real proof would tell. -/
def replay? (doc : Document) (r : Request) (i : Nat) (parsed : Parsed)
    (find : Name → Option ConstantInfo) (known : Outcome → Outcome) : IO (Option Entry) := do
  let { state, drift, plugins } := doc.stage i
  let some proof := KnownProof.of? find state.env parsed.shape | return none
  let some run ← r.replay doc.input parsed state plugins proof | return none
  let outcome := run.outcome.map (sync := true) (·.map known)
  return some { entryOf parsed run (drift.add { inlined := true }) with outcome, live? := none }

/-- The next command, if the build has its proof. -/
def built? (doc : Document) (r : Request) (parsed : Parsed) : IO (Option Entry) := do
  let some build := doc.build?.filter (!·.sorried.any parsed.shape.name.isPrefixOf) | return none
  let inside (note : Note) :=
    let byte := (doc.input.fileMap.ofPosition ⟨note.line, note.column - 1⟩).byteIdx
    parsed.first ≤ byte && byte < parsed.next.pos.byteIdx
  let notes := build.notes.filter inside
  let head := shapeOf (withKnownProof 0 parsed.stx) (doc.stage doc.entries.size).state.scopes.head!
  if notes.any (·.isError) || head.traits.reads then return none
  doc.replay? r doc.entries.size parsed (build.constants[·]?) fun new =>
    { new with notes := new.notes.filter (fun note => note.isError || !inside note) ++ notes }

/-- Runs a command again. With `replay`, a theorem keeps its proof and its results. -/
def rerun (doc : Document) (r : Request) (i : Nat) (replay := false) : IO Document := do
  let some old := doc.entries[i]? | return doc
  let parsed ← doc.parse i
  let replayed? ← if !replay || old.failed then pure none else
    doc.replay? r i parsed old.after.state.env.toKernelEnv.find? fun new =>
      { old.result with names := new.names, notes := old.result.notes ++ new.notes.filter (·.isError) }
  let entry ← match replayed? with
    | some new => pure { new with ranAt := old.ranAt, live? := old.live? }
    | none => doc.run r i parsed (old.live?.filter (·.resume?.any (·.maySkip)))
  return { doc with entries := doc.entries.set! i { entry with patched := old.patched } }

/-- Runs again everything between entry `i` and the last state before it whose drift is `harmless`. -/
def rebuild (doc : Document) (r : Request) (i : Nat) (harmless : Drift → Bool) : IO Document := do
  let mut k := i
  let mut between : List Entry := []
  while k > 0 do
    let drift := (doc.stage k).drift
    if drift.isEmpty || harmless drift && between.all (·.result.ignores drift) then break
    k := k - 1
    between := doc.entries[k]?.toList ++ between
  (List.range' k (i - k)).foldlM (·.rerun r · (replay := harmless { inlined := true })) doc

/-- Makes the state before entry `i` fit for a command that spells this. It waits for no running
command to show its plugins, so what the command then does must still be held against the drift. -/
def prepare (doc : Document) (r : Request) (i : Nat) (traits : Traits) : IO Document := do
  if (doc.stage i).drift.isEmpty then return doc
  let mut k := i
  while k > 0 && !(← IO.hasFinished (doc.stage k).plugins) do k := k - 1
  let traits := reach (doc.stage k).plugins.get [traits]
  doc.rebuild r i fun drift => traits.all (·.tolerate drift)

/-- The number of leading commands that have finished. Waits for all of them to end. -/
def finished (doc : Document) : BaseIO Nat := do
  for entry in doc.entries do discard (IO.wait entry.outcome)
  return (doc.entries.findIdx? (·.outcome.get.isNone)).getD doc.entries.size

def byteAt (doc : Document) (line : Nat) (column := 1) : Nat :=
  let map := doc.input.fileMap
  let start := (map.lineStart line).byteIdx
  let stop := (map.lineStart (line + 1)).byteIdx
  let chars := (slice doc.text start stop).toList.takeWhile (· != '\n')
  start + ((chars.take (column - 1)).map (·.utf8Size)).sum

def lineEnd (doc : Document) (line : Nat) : Nat := doc.byteAt line doc.text.utf8ByteSize.succ

/-- The command at a byte, counting the space and comments after it. -/
def indexAt (doc : Document) (byte : Nat) : Nat :=
  (doc.entries.findIdx? (byte < ·.stop)).getD <|
    doc.entries.size - (if doc.complete then 2 else 1)

/-- The command that added each of the text's constants. Its own state has the current proof. -/
def owners (doc : Document) (count := doc.entries.size) : Std.HashMap Name Entry :=
  doc.entries.foldl (stop := count) (init := {}) fun owners entry =>
    entry.result.names.foldl (·.insertIfNew · entry) owners

end Document

/-- The axioms that `roots` rest on, each with a constant that uses it directly. A constant whose
command failed counts as `sorryAx`. Only the first `count` commands are consulted. -/
def Document.axioms (doc : Document) (r : Request) (count : Nat) (roots : Array Name) :
    CoreM (NameMap Name) := do
  let env ← getEnv
  let owners := doc.owners count
  let mut found : NameMap Name := {}
  let mut seen : NameSet := {}
  let mut todo := roots.map (·, Name.anonymous)
  while let some (name, user) := todo.back? do
    todo := todo.pop
    if seen.contains name then continue
    seen := seen.insert name
    if (env.getModuleIdxFor? name).isSome || r.overlay.axioms.contains name then
      for used in ← r.axiomsOf name do
        found := found.insert used (if used == name then user else name)
      continue
    let owner? := owners[name]?
    match (owner?.elim env (·.after.state.env)).toKernelEnv.find? name with
    | none => found := found.insert ``sorryAx name
    | some info =>
      if info matches .axiomInfo _ then
        found := if owner?.any (·.failed) then found.insert ``sorryAx name else found.insert name user
      -- A proof's own auxiliaries are no news to the reader.
      todo := todo ++ (usedBy info).map (·, if (lastWord name).startsWith "_known" then user else name)
  return found

def showAxioms (axioms : NameMap Name) : Json :=
  .mkObj <| axioms.toList.map fun (name, user) =>
    let user := if user.isAnonymous then .null else toJson (privateToUserName user)
    ((privateToUserName name).toString, user)

end Worker
