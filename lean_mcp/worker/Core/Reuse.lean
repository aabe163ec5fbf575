import Core.Document
/-! Bringing a document up to date with an edit, keeping every result that the edit cannot change.

The walk goes through the new text and lines its commands up with the old ones. A changed proof,
or a theorem that came or went, becomes drift in the states after it. Any other change ends the
reuse. `docs/internals/reuse.md` lists the rules and the leak that each one closes. -/
open Lean Elab

namespace Worker

/-- Bytes `start` to `oldStop` of the old text became bytes `start` to `newStop`. -/
structure Edit where
  start : Nat
  oldStop : Nat
  newStop : Nat

/-- A kept state may differ from the text by this many theorems. -/
def maxDrift := 128

/-- How many old commands in a row may have been deleted. -/
def maxDeleted := 16

/-- The drift from adding or deleting a command, if that is all that later commands could see. -/
def Entry.footprint? (entry : Entry) (before : Stage) : Option Drift := do
  guard (entry.shape.contained && !entry.reads)
  if entry.shape.role == .example || entry.shape.role == .query then return {}
  let name := entry.shape.name
  guard (entry.shape.opaqueProof && !entry.shape.hasAttributes)
  -- Tactics look for some names that nobody writes, and a quoted name is not one word in a message.
  let word := lastWord name
  guard (!["inj", "injEq", "noConfusion"].contains word && wordsOf word == [word])
  guard (name.getPrefix.isAnonymous || before.state.env.isNamespace name.getPrefix)
  let statement ← entry.result.statement?
  guard !(statement.type.getUsedConstants.any entry.result.names.contains)
  return { names := [name] }

/-- Whether two runs of commands with the same head differ in nothing but a proof. The head may do
more than state a theorem, and what it did can depend on the changes. -/
def Entry.sameStatement (new old : Entry) (changes : Drift) : Bool :=
  let plain (entry : Entry) := entry.shape.opaqueProof && !entry.reads && !entry.result.volatile
  plain new && plain old
    && (old.shape.contained && !old.shape.hasAttributes || old.result.ignores changes) &&
    match new.result.statement?, old.result.statement? with
    | some a, some b => a.name == b.name && a.levelParams == b.levelParams && a.type.equal b.type
    | _, _ => false

structure Walk where
  doc : Document
  /-- The next old entry to line up. Past the end, nothing more is reused. -/
  cursor : Nat
  /-- What has changed so far, as the old states from the cursor on would feel it. -/
  changes : Drift := {}

abbrev WalkM := StateRefT Walk IO

def advance (entry : Entry) (cursor : Nat) (changes : Drift) : WalkM Unit :=
  modify fun walk => { walk with doc.entries := walk.doc.entries.push entry, cursor, changes }

/-- The changes that an old command feels at a new place. -/
def Drift.at (changes : Drift) (old : Entry) (first line : Nat) : Drift :=
  if changes.proofs || (first, line) == (old.first, old.line) then changes
  else { changes with proofs := true }

/-- An old result at a new place, if nothing that changed can matter to it. -/
def Entry.kept? (old : Entry) (changes : Drift) (start first stop line : Nat) : Option Entry :=
  let placed := line == old.ranAt || (old.result.notes.all (·.sorry) && !old.result.embedsPosition)
  if placed && old.parseNotes.isEmpty && old.shape.role != .terminal && !old.result.volatile
      && old.result.ignores changes then
    let drift := old.after.drift.add changes
    let after := if address drift == address old.after.drift then old.after
      else { old.after with drift }
    some { old with start, first, stop, line, after }
  else none

/-- The linters at the end of a file look at its text, and at whether a `module` exports anything. -/
def Document.traitsAtEnd (doc : Document) : Traits :=
  let drift := (doc.stage doc.entries.size).drift
  let exports (entry : Entry) := entry.result.names.any fun name =>
    name == entry.shape.name && !drift.names.contains name
  { searches := !drift.names.isEmpty && doc.opening.state.env.header.isModule && !doc.entries.any exports }

section
variable (r : Request) (old : Document)

def columnAt (doc : Document) (byte : Nat) : Nat := (doc.input.fileMap.toPosition ⟨byte⟩).column

/-- Keeps the old commands that lie wholly after the edit, without parsing them. -/
def keepTail (edit : Edit) : WalkM Unit := do
  let { doc, cursor, .. } ← get
  let some entry := old.entries[cursor]? | return
  let move (byte : Nat) := byte + edit.newStop - edit.oldStop
  let at_ := doc.parserAt doc.entries.size
  unless entry.start ≥ edit.oldStop && at_.pos.byteIdx == move entry.start
      && at_.recovering == (old.parserAt cursor).recovering
      && columnAt old entry.start == columnAt doc (move entry.start) do return
  let line := (doc.input.fileMap.toPosition ⟨move entry.first⟩).line
  let changes := (← get).changes.at entry (move entry.first) line
  let mut kept := #[]
  for later in old.entries.extract cursor do
    let some later := later.kept? changes (move later.start) (move later.first) (move later.stop)
      (later.line + line - entry.line) | break
    kept := kept.push later
  let cursor := cursor + kept.size
  modify fun walk => { walk with doc.entries := walk.doc.entries ++ kept, cursor, changes }

/-- Lines up the next command of the new text with the old ones, and keeps or runs it. -/
def step (parsed : Parsed) : WalkM Unit := do
  let doc := (← get).doc
  let i := doc.entries.size
  let shape := parsed.shape
  let sameUpTo (size : Shape → Nat) (entry : Entry) := size shape == size entry.shape &&
    slice doc.text parsed.first (parsed.first + size shape)
      == slice old.text entry.first (entry.first + size shape)
  let sameHead (entry : Entry) := shape.role == entry.shape.role && sameUpTo (·.body) entry
  -- Linters read the comments after a command, but blank lines mean nothing.
  let trailing (text : String) (start stop : Nat) :=
    let rest := slice text start stop
    if rest.all (· == '\n') then "" else rest
  let sameLayout (entry : Entry) :=
    trailing doc.text (parsed.first + shape.size) parsed.next.pos.byteIdx
      == trailing old.text (entry.first + shape.size) entry.stop
  -- Old commands before the match were deleted.
  let cursor := (← get).cursor
  let ahead := (old.entries.extract cursor (cursor + maxDeleted)).findIdx? sameHead
  let deleted := ahead.bind fun count => (List.range' cursor count).foldlM (init := ({} : Drift))
    fun drift k => do drift.add (← (← old.entries[k]?).footprint? (old.stage k))
  let match? := deleted.bind fun _ => old.entries[cursor + ahead.getD 0]?
  if let some drift := deleted then
    modify fun walk => { walk with cursor := cursor + ahead.getD 0, changes := walk.changes.add drift }
  let same? := match?.filter fun entry => sameUpTo (·.size) entry && !entry.result.volatile
    && columnAt doc parsed.first == columnAt old entry.first
  if let some entry := same? then
    if parsed.notes.isEmpty && sameLayout entry then
      let changes := (← get).changes.at entry parsed.first parsed.line
      let { start, first, line, next, .. } := parsed
      if let some entry := entry.kept? changes start first next.pos.byteIdx line then
        return ← advance entry ((← get).cursor + 1) changes
  if let some entry ← doc.built? r parsed then return ← advance entry old.entries.size {}
  let doc ← doc.prepare r i (if shape.role == .terminal then doc.traitsAtEnd else shape.traits)
  modify ({ · with doc })
  let old? := (match? <|> old.entries[cursor]?).filter (!·.result.volatile)
  -- A command that reads proofs would need the whole of this one.
  let abridge := old?.any (·.live?.any (terminationHints? ·.stx |>.isSome))
    && !shape.traits.reads && !old.entries.any (start := cursor) (·.reads)
  let entry ← doc.run r i parsed (old?.bind (·.live?)) (if abridge then .termination else .steps)
  let { cursor, changes, .. } ← get
  let goOn (entry : Entry) (cursor : Nat) (drift : Drift) := advance entry cursor (changes.add drift)
  -- Judging a change waits for its proof. With nothing left to keep, that would only lose time.
  unless old.entries[cursor + match?.toList.length]?.any (·.shape.role != .terminal) do
    return ← goOn entry old.entries.size {}
  if let some was := match? then
    if same?.isSome && !was.reads && !was.result.embedsPosition && was.result.ignores changes then
      return ← goOn { entry with patched := was.patched } (cursor + 1) {}
    if shape.role == .example && shape.contained && !entry.reads && !was.reads then
      return ← goOn entry (cursor + 1) {}
    if entry.sameStatement was changes then
      return ← goOn { entry with patched := true } (cursor + 1) { proofs := true }
  else if let some drift := entry.footprint? (doc.stage i) then
    return ← goOn entry cursor drift
  r.job.check
  goOn entry old.entries.size {}

/-- Goes on to the end of the text, or as far past byte `upto` as old results reach. It also ends
before a command that `stops` it. -/
def walk (edit : Edit) (upto : Nat) (stops : Shape → Bool) : WalkM Unit := do
  repeat
    keepTail old edit
    let { doc, cursor, .. } ← get
    let i := doc.entries.size
    if doc.complete || doc.reaches upto && cursor ≥ old.entries.size then break
    let parsed ← doc.parse i
    if stops parsed.shape then break
    step r old parsed

end

/-- How many leading commands stand, given what is known only after elaboration. A command must not
have observed the drift of the state that it ran on. A definition or statement must not be able to
evaluate a proof of which its state held an old version. -/
def Document.sound (doc : Document) : Nat := Id.run do
  let isNew (entry : Entry) := entry.live?.any (address ·.map == address doc.input.fileMap)
  let misled (entry : Entry) :=
    let drift := entry.after.drift
    !drift.isEmpty && (drift.names.length > maxDrift
      || isNew entry && entry.shape.role != .terminal && !entry.result.ignores drift)
  if doc.entries.any misled then return (doc.entries.findIdx? (!·.after.drift.isEmpty)).getD 0
  let exposed (entry : Entry) := entry.after.drift.proofs && !entry.result.dataUses.isEmpty
  unless doc.entries.any exposed do return doc.entries.size
  -- For each constant that rests on a changed proof, the earliest such proof.
  let mut reaching : Std.HashMap Name Nat := {}
  for entry in doc.entries, i in [0:doc.entries.size] do
    if reaching.isEmpty && !entry.patched then continue
    let { names, uses, dataUses, evaluates, .. } := entry.result
    let earliest (used : Array Name) := used.foldl (fun k name => min k (reaching.getD name k)) i
    if exposed entry && earliest dataUses < i && evaluates.get then return earliest dataUses + 1
    let source := earliest uses
    if source < i || entry.patched then reaching := names.foldl (·.insert · source) reaching
  return doc.entries.size

/-- Each `Live` holds a whole version of the text. Drops the old versions that few commands
share. Asking for a goal in such a command runs it again. -/
def Document.trim (doc : Document) : Document :=
  let versions : Std.HashMap USize Nat := doc.entries.foldl (init := {}) fun counts entry =>
    entry.live?.elim counts fun live => counts.alter (address live.map) (fun n => some (n.getD 0 + 1))
  let worthIt (live : Live) :=
    address live.map == address doc.input.fileMap || versions[address live.map]! > 8
  let entries := doc.entries.map fun entry => { entry with live? := entry.live?.filter worthIt }
  { doc with entries }

/-- How many leading commands an edit leaves alone. It can change how the two before it parse. -/
def Document.untouched (doc : Document) (edit? : Option Edit) : Nat :=
  let before (p : Entry → Bool) := (doc.entries.findIdx? p).getD doc.entries.size
  min (before (·.result.volatile)) <|
    edit?.elim doc.entries.size fun edit => before (·.stop ≥ edit.start) - 2

/-- The document for the edited text, elaborated at least as far as byte `upto`. If the job is
cancelled, it has only the commands that finished, and the flag says whether `old` has more.
`imported` is how the request's imports differ from those that `old` ran on. -/
def Document.update (old : Document) (r : Request) (input : Parser.InputContext) (edit? : Option Edit)
    (upto : Nat) (reuse : Bool) (imported : Drift := {}) (stops := fun (_ : Shape) => false) :
    IO (Document × Bool) := do
  let entries := old.entries
  let untouched := if imported.isEmpty then old.untouched edit? else 0
  let opening ← if untouched > 0 || edit?.isNone && imported.isEmpty then pure old.opening else r.open input
  let header (doc : Document) (opening : Opening) := slice doc.text 0 opening.next.pos.byteIdx
  let mut doc : Document :=
    { input, opening, entries := entries.extract 0 untouched, updates := old.updates + 1,
      build? := old.build?.filter fun _ => edit?.isNone && imported.isEmpty }
  let edit := edit?.getD ⟨0, 0, 0⟩
  let mut cursor := if reuse && header doc opening == header old old.opening then untouched
    else entries.size
  repeat
    let (result, state) ← (observing (walk r old edit upto stops)).run { doc, cursor, changes := imported }
    let finished ← state.doc.finished
    doc := state.doc.take finished
    let sound := doc.sound
    let stands := sound == finished
    unless stands do
      let entries := (doc.take sound).entries.modify (sound - 1) ({ · with patched := false })
      doc := { doc with entries, build? := none }
    if ← r.job.cancelled.isSet then return (doc, state.cursor < entries.size)
    ofExcept result
    unless finished == state.doc.entries.size do throw (.userError "a command did not finish")
    if stands then break
    cursor := entries.size
  return (if doc.updates % 16 == 0 then doc.trim else doc, false)

/-- The document on the request's overlay, with the drift that is left for `update`. New theorems
that no command has looked for are simply added to every state. -/
def Document.onOverlay (doc : Document) (r : Request) : IO (Document × Drift) := do
  let (was, now) := (doc.opening.overlay.theorems, r.overlay.theorems)
  let outside (these those : Array NewTheorem) := these.filter fun a => !those.any fun b =>
    a.toConstantVal == b.toConstantVal && a.type.equal b.type && a.isProtected == b.isProtected
  let (added, gone) := (outside now was, outside was now)
  let drift : Drift := { names := ((added ++ gone).map (·.name)).toList.eraseDups }
  if !gone.isEmpty || !doc.entries.all (·.result.ignores drift) then return (doc, drift)
  let entries ← doc.entries.mapM fun entry =>
    return { entry with after.state.env := ← added.foldlM (fun env new => new.addTo env) entry.after.state.env }
  return ({ doc with entries, opening := { doc.opening with overlay := r.overlay, state.env := r.env } }, {})

end Worker
