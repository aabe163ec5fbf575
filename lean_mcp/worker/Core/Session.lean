import Core.Reuse
/-! The documents that this process holds, and the operations that read a whole document.

Python knows the text of each document here and sends only what differs from it. -/
open Lean Elab

namespace Worker

initialize documents : IO.Ref (Std.HashMap String Document) ← IO.mkRef {}

/-- The last run of a changed command. The next one reuses the steps that the two share. -/
initialize lastTry : IO.Ref (Option Live) ← IO.mkRef none

def Request.store (r : Request) (doc : Document) : IO Unit := do
  let id ← r.get String "document"
  documents.modify (·.insert id doc)
  r.emit (json% { stored: true })

/-- The document that the request starts from, the new text, and how the two differ. -/
def Request.change (r : Request) : IO (Document × Parser.InputContext × Option Edit) := do
  let some base := r.get? String "base"
    | let input := r.input
      return ({ input, opening := ← r.open input }, input, none)
  let some old := (← documents.get)[base]? | throw (.userError s!"no document {base}")
  let some start := r.get? Nat "start" | return (old, old.input, none)
  let stop ← r.get Nat "stop"
  return (old, splice old.input start stop r.text, some ⟨start, stop, start + r.text.utf8ByteSize⟩)

/-- The request's document, elaborated through the request's `line` if it has one. -/
def Request.document (r : Request) : IO Document := do
  let (old, input, edit?) ← r.change
  let upto := (r.get? Nat "line").elim (input.endPos.byteIdx + 1) fun line =>
    (input.fileMap.lineStart (line + 1)).byteIdx
  let settled := edit?.isNone && !old.entries.any (·.result.volatile)
    && (old.complete || old.reaches upto)
  let reuse := r.get? Bool "reuse" != some false && !(← hasStatefulLinters)
  let (doc, oldIsBetter) ← if settled then pure (old, false) else old.update r input edit? upto reuse
  unless oldIsBetter do r.store doc
  if ← r.job.cancelled.isSet then
    for entry in doc.entries do
      unless entry.quiet do r.emit (json% { finished: $(entry.report) })
  r.job.check
  return doc

/-- Waits for commands that were run again, and keeps their results. -/
def Request.settle (r : Request) (doc : Document) : IO Document := do
  unless (← doc.finished) == doc.entries.size do throw (.userError "a command did not finish")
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
  let doc ← if doc.entries[i]?.any lacking then doc.rerun r i >>= r.settle else pure doc
  let some (entry, live) := doc.entries[i]?.bind fun entry => entry.live?.map (entry, ·)
    | throw (.userError "no command there")
  return (doc, entry, live)

def check (r : Request) : IO Json := do
  let doc ← r.document
  let some last := doc.entries.back?.filter fun _ => doc.complete
    | throw (.userError "the text was not elaborated to its end")
  return json% {
    header: $(doc.opening.notes),
    commands: $(doc.entries.filter (!·.quiet) |>.map (·.report)),
    exit: $(if last.shape.size == 0 then none else some last.line) }

/-- The byte at which to cut the text so that it keeps the commands that end before `line`. -/
def cut (r : Request) : IO Json := do
  let doc ← r.document
  let byte := doc.byteAt (← r.get Nat "line")
  let next? := doc.entries.find? fun entry =>
    entry.first + entry.shape.size > byte || entry.shape.role == .terminal
  return json% { byte: $(next?.elim (doc.parserAt doc.entries.size).pos.byteIdx (·.start)) }

end Worker
