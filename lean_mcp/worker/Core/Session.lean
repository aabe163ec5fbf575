import Core.Reuse
/-! The documents that this process holds, and the operations that read a whole document.

Python knows the text of each document here and sends only what differs from it. -/
open Lean Elab

namespace Worker

initialize documents : IO.Ref (Std.HashMap String Document) ← IO.mkRef {}

/-- For a document that was opened from a build, the version that the build was made from. -/
initialize origins : IO.Ref (Std.HashMap String Document) ← IO.mkRef {}

/-- The last run of a changed command. The next one reuses the steps that the two share. -/
initialize lastTry : IO.Ref (Option Live) ← IO.mkRef none

def Request.store (r : Request) (doc : Document) : IO Unit := do
  let id ← r.get String "document"
  documents.modify (·.insert id doc)
  r.emit (json% { stored: true })

structure BuildFiles where
  id : String
  text : String
  olean : String
  notes : Array Note
  deriving FromJson

def Request.keepOrigin (r : Request) (doc : Document) : IO Unit := do
  if let some name := (r.get? String "document").filter fun _ => doc.build?.isSome then
    origins.modify (·.insert name doc)

/-- Replays a built text at least as far as a byte, or to its end. -/
def Document.replayed (doc : Document) (r : Request) (upto := doc.input.endPos.byteIdx + 1)
    (stops := fun (_ : Shape) => false) : IO Document := do
  if doc.build?.isNone || doc.complete || doc.reaches upto then return doc
  -- Its messages are not those of the request's text.
  let (doc, _) ← doc.update { r with emit := fun _ => pure () } doc.input none upto true {} stops
  r.keepOrigin doc
  r.job.check
  return doc

/-- Replays a built text as far as its results can be of use to another version of it. -/
def Document.replayedFor (doc : Document) (r : Request) (input : Parser.InputContext) : IO Document := do
  if doc.build?.isNone || doc.complete then return doc
  let byte := (doc.text.firstDiffPos input.fileMap.source).byteIdx
  let doc ← doc.replayed r (byte + 1)
  let i := doc.indexAt byte
  let new ← Worker.parse input (doc.stage i).state (doc.parserAt i)
  -- No result is kept after a change to such a command, or past one that reads proofs.
  let lasting (shape : Shape) := !shape.opaqueProof && !(shape.role matches .example | .query | .terminal)
  let ends := doc.entries[i]?.any fun old => lasting old.shape && byte < old.first + old.shape.size
  if ends && lasting new.shape then return doc
  doc.replayed r (stops := fun shape => lasting shape && shape.traits.reads)

/-- A built text, as far as it has been replayed. Lake may have removed its compiled file. -/
def Request.openBuild (r : Request) (files : BuildFiles) : IO Document := do
  if let some kept := (← origins.get)[← r.get String "document"]? then
    if kept.build?.any (·.id == files.id) then return kept
  let input := { r with text := files.text }.input
  let read ← (Build.read files.id files.olean r.env.header.isModule files.notes).toBaseIO
  return { input, opening := ← r.open input, build? := read.toOption.getD { id := files.id } }

/-- The document that the request starts from, the new text, and how the two differ. -/
def Request.change (r : Request) : IO (Document × Parser.InputContext × Option Edit) := do
  let old ← match r.get? String "base", r.get? BuildFiles "build" with
    | some base, _ => (← documents.get)[base]?.getDM (throw (.userError s!"no document {base}"))
    | none, some files => r.openBuild files
    | none, none =>
      let input := r.input
      return ({ input, opening := ← r.open input }, input, none)
  let some start := r.get? Nat "start" | return (old, old.input, none)
  let stop ← r.get Nat "stop"
  return (old, splice old.input start stop r.text, some ⟨start, stop, start + r.text.utf8ByteSize⟩)

/-- The request's document, elaborated through the request's `line` if it has one. -/
def Request.document (r : Request) : IO Document := do
  let (old, input, edit?) ← r.change
  let upto := (r.get? Nat "line").elim (input.endPos.byteIdx + 1) fun line =>
    (input.fileMap.lineStart (line + 1)).byteIdx
  -- A build holds only for the overlay that it was opened on.
  let sameOverlay := old.opening.overlay.toChanges == r.overlay.toChanges
  let old ← if !sameOverlay then old.replayed r else if edit?.isSome then old.replayedFor r input else pure old
  r.keepOrigin old
  let (old, imported) ← if sameOverlay then pure (old, {}) else old.onOverlay r
  let settled := edit?.isNone && imported.isEmpty && !old.entries.any (·.result.volatile)
    && (old.complete || old.reaches upto)
  let reuse := r.get? Bool "reuse" != some false && !(← hasStatefulLinters)
  let (doc, oldIsBetter) ← if settled then pure (old, false) else old.update r input edit? upto reuse imported
  unless settled && sameOverlay do r.trust (doc.entries.map (·.result))
  r.keepOrigin doc
  unless oldIsBetter do r.store doc
  if ← r.job.cancelled.isSet then
    for entry in doc.entries do
      unless entry.quiet do r.emit (json% { finished: $(entry.report) })
  r.job.check
  return doc

/-- Waits for commands that were run again, and keeps their results. -/
def Request.settle (r : Request) (doc : Document) : IO Document := do
  unless (← doc.finished) == doc.entries.size do throw (.userError "a command did not finish")
  r.trust (doc.entries.map (·.result))
  r.store doc
  return doc

def Request.prepare (r : Request) (doc : Document) (i : Nat) (traits : Traits) : IO Document := do
  let prepared ← doc.prepare r i traits
  if address prepared.entries == address doc.entries then pure doc else r.settle prepared

/-- The syntax and info trees of a command, which runs again if they were dropped, or if they are
abridged before byte `upto`. -/
def Request.revive (r : Request) (doc : Document) (i : Nat) (upto := doc.text.utf8ByteSize) :
    IO (Document × Entry × Live) := do
  let lacking (entry : Entry) := entry.live?.all fun live => entry.result.abridged
    && ((terminationHints? live.stx).bind startOf).all (· + entry.first ≤ upto + live.first)
  let doc ← match doc.entries[i]?.filter lacking with
    | some entry => doc.rebuild r i entry.result.ignores >>= (·.rerun r i) >>= r.settle
    | none => pure doc
  let some (entry, live) := doc.entries[i]?.bind fun entry => entry.live?.map (entry, ·)
    | throw (.userError "no command there")
  return (doc, entry, live)

def Document.report (doc : Document) : IO Json := do
  let some last := doc.entries.back?.filter fun _ => doc.complete
    | throw (.userError "the text was not elaborated to its end")
  return json% {
    header: $(doc.opening.notes),
    commands: $(doc.entries.filter (!·.quiet) |>.map (·.report)),
    exit: $(if last.shape.size == 0 then none else some last.line),
    volatile: $(doc.entries.any (·.result.volatile)) }

def check (r : Request) : IO Json := r.document >>= (·.report)

/-- The byte at which to cut the text so that it keeps the commands that end before `line`. -/
def cut (r : Request) : IO Json := do
  let doc ← r.document
  let byte := doc.byteAt (← r.get Nat "line")
  let next? := doc.entries.find? fun entry =>
    entry.first + entry.shape.size > byte || entry.shape.role == .terminal
  return json% { byte: $(next?.elim (doc.parserAt doc.entries.size).pos.byteIdx (·.start)) }

end Worker
