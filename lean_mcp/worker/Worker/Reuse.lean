import Worker.Document
/-! Bringing a document up to date with an edit, keeping every result that the edit cannot change.

The walk goes through the new text and lines its commands up with the old ones. A changed proof,
or a theorem that came or went, becomes drift in the states after it. Any other change ends the
reuse. `docs/engine.md` lists the rules and the leak that each one closes. -/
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
  guard !entry.shape.traits.reads
  if entry.shape.role == .example || entry.shape.role == .query then return {}
  let name := entry.shape.name
  guard (entry.shape.opaqueProof && !entry.shape.hasAttributes)
  guard (name.getPrefix.isAnonymous || before.state.env.isNamespace name.getPrefix)
  let statement ← entry.result.statement?
  guard !(statement.type.getUsedConstants.any entry.result.names.contains)
  return { names := [name] }

/-- Whether two runs of commands with the same head differ in nothing but a proof. -/
def Entry.sameStatement (new old : Entry) : Bool :=
  new.shape.opaqueProof && old.shape.opaqueProof &&
    match new.result.statement?, old.result.statement? with
    | some a, some b => a.name == b.name && a.levelParams == b.levelParams && a.type.equal b.type
    | _, _ => false

/-- Whether a name that it generated or printed meets one of the drifted theorems. -/
def Entry.clashes (entry : Entry) (drift : Drift) : Bool :=
  !drift.names.isEmpty &&
  let { names, notes, holes, .. } := entry.result
  let printed := (notes.map (·.text) ++ holes.map (·.goal)).flatMap (wordsOf · |>.toArray)
  drift.names.any fun name => printed.contains (lastWord name) || names.any fun added =>
    privateToUserName added == name.getPrefix || lastWord added == lastWord name

structure Walk where
  doc : Document
  /-- The next old entry to line up. Past the end, nothing more is reused. -/
  cursor : Nat
  /-- What has changed so far, as the old states from the cursor on would feel it. -/
  changes : Drift := {}

abbrev WalkM := StateRefT Walk IO

def push (entry : Entry) : WalkM Unit :=
  modify fun walk => { walk with doc.entries := walk.doc.entries.push entry }

/-- Keeps an old result at a new place, if nothing that changed can matter to it. -/
def keep (old : Entry) (start first line : Nat) (next : Parser.ModuleParserState) : WalkM Bool := do
  let changes := (← get).changes
  let changes := { changes with proofs := changes.proofs || line != old.line }
  let placed := line == old.ranAt || (old.result.notes.all (·.sorry) && !old.result.dataSorry)
  unless placed && old.parseNotes.isEmpty && old.shape.role != .terminal && !old.shape.volatile
      && old.after.suits old.shape.traits changes && !old.clashes changes do return false
  push { old with start, first, line, next, after.drift := old.after.drift.add changes }
  modify fun walk => { walk with cursor := walk.cursor + 1, changes }
  return true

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
  for later in old.entries[cursor:] do
    let next := { later.next with pos := ⟨move later.stop⟩ }
    unless ← keep later (move later.start) (move later.first) (later.line + line - entry.line) next do
      return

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
  let sameLayout (entry : Entry) := columnAt doc parsed.first == columnAt old entry.first &&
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
  let same? := match?.filter fun entry => sameUpTo (·.size) entry && !shape.volatile
  if let some entry := same? then
    if parsed.notes.isEmpty && sameLayout entry then
      if ← keep entry parsed.start parsed.first parsed.line parsed.next then return
  -- The end of the file runs linters that look at the text alone.
  let doc ← if shape.role == .terminal then pure doc else doc.prepare r i shape.traits
  modify ({ · with doc })
  let old? := (match? <|> old.entries[cursor]?).filter (!·.shape.volatile)
  let entry ← doc.run r i parsed (old?.bind (·.live?))
  let { cursor, changes, .. } ← get
  let goOn (entry : Entry) (cursor : Nat) (drift : Drift) : WalkM Unit := do
    push entry
    modify fun walk => { walk with cursor, changes := changes.add drift }
  -- Judging a change waits for its proof. With nothing left to keep, that would only lose time.
  unless old.entries[cursor + match?.toList.length]?.any (·.shape.role != .terminal) do
    return ← goOn entry old.entries.size {}
  if let some was := match? then
    if same?.isSome && !shape.traits.reads && !was.result.dataSorry
        && was.after.suits shape.traits changes && !was.clashes changes then
      return ← goOn { entry with patched := was.patched } (cursor + 1) {}
    if shape.role == .example && !shape.traits.reads && !was.shape.traits.reads then
      return ← goOn entry (cursor + 1) {}
    if entry.sameStatement was then
      return ← goOn { entry with patched := true } (cursor + 1) { proofs := true }
  else if let some drift := entry.footprint? (doc.stage i) then
    return ← goOn entry cursor drift
  r.job.check
  goOn entry old.entries.size {}

/-- Goes on to the end of the text, or as far past byte `upto` as old results reach. -/
def walk (edit : Edit) (upto : Nat) : WalkM Unit := do
  repeat
    keepTail old edit
    let { doc, cursor, .. } ← get
    let i := doc.entries.size
    if doc.complete || doc.reaches upto && cursor ≥ old.entries.size then break
    step r old (← doc.parse i)

end

/-- How many leading commands stand, given what is known only after elaboration: a definition or
statement must not be able to evaluate a proof of which its state held an old version. -/
def Document.sound (doc : Document) : Nat := Id.run do
  let exact := (doc.entries.findIdx? (!·.after.drift.names.isEmpty)).getD doc.entries.size
  let mut reaching : Std.HashMap Name Nat := {}
  for entry in doc.entries, i in [0:doc.entries.size] do
    let { names, uses, dataUses, evaluates, .. } := entry.result
    let drift := entry.after.drift
    if drift.names.length > maxDrift then return exact
    let new := entry.live?.any (address ·.map == address doc.input.fileMap)
    if new && entry.clashes drift then return exact
    if reaching.isEmpty && !entry.patched then continue
    let earliest (used : Array Name) := used.foldl (fun k name => min k (reaching.getD name k)) i
    if drift.proofs && earliest dataUses < i && evaluates.get then return earliest dataUses + 1
    let source := earliest uses
    if source < i || entry.patched then reaching := names.foldl (·.insert · source) reaching
  return doc.entries.size

/-- Each `Live` holds a whole version of the text. Past a few versions, drops those that few
commands share. Asking for a goal in such a command runs it again. -/
def Document.trim (doc : Document) : Document :=
  let versions : Std.HashMap USize Nat := doc.entries.foldl (init := {}) fun counts entry =>
    entry.live?.elim counts fun live => counts.alter (address live.map) (fun n => some (n.getD 0 + 1))
  if versions.size ≤ 16 then doc else
  let worthIt (live : Live) :=
    address live.map == address doc.input.fileMap || versions[address live.map]! > 8
  { doc with entries := doc.entries.map fun entry => { entry with live? := entry.live?.filter worthIt } }

/-- How many leading commands an edit leaves alone. It can change how the two before it parse. -/
def Document.untouched (doc : Document) (edit? : Option Edit) : Nat :=
  let before (p : Entry → Bool) := (doc.entries.findIdx? p).getD doc.entries.size
  min (before (·.shape.volatile)) <|
    edit?.elim doc.entries.size fun edit => before (·.stop ≥ edit.start) - 2

/-- The document for the edited text, elaborated at least as far as byte `upto`. If the job is
cancelled, it has only the commands that finished, and the flag says whether `old` has more. -/
def Document.update (old : Document) (r : Request) (input : Parser.InputContext) (edit? : Option Edit)
    (upto : Nat) (reuse : Bool) : IO (Document × Bool) := do
  let entries := old.entries
  let untouched := old.untouched edit?
  let opening ← if untouched > 0 then pure old.opening else r.open input
  let header (doc : Document) (opening : Opening) := slice doc.text 0 opening.next.pos.byteIdx
  let mut doc : Document := { input, opening, entries := entries.extract 0 untouched }
  let edit := edit?.getD ⟨0, 0, 0⟩
  let mut cursor := if reuse && header doc opening == header old old.opening then untouched
    else entries.size
  repeat
    let (result, state) ← (observing (walk r old edit upto)).run { doc, cursor }
    let finished ← state.doc.finished
    doc := state.doc.take finished
    let sound := doc.sound
    let stands := sound == finished
    unless stands do
      let entries := (doc.take sound).entries.modify (sound - 1) ({ · with patched := false })
      doc := { doc with entries }
    if ← r.job.cancelled.isSet then return (doc, state.cursor < entries.size)
    ofExcept result
    unless finished == state.doc.entries.size do throw (.userError "a command did not finish")
    if stands then break
    cursor := entries.size
  return (doc.trim, false)

end Worker
