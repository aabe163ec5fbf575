import Core.Parts
import Core.Paste
/-! Checks a paste on a thread of its own, and on a copy of the document. A cancelled request then
answers at once, whatever Lean is busy with, so the process and its documents are kept. -/
open Lean Elab

namespace Worker.Aside

/-- As `paste`. With `whole`, as `check` on the pasted text. -/
def aside (r : Request) : IO Json := do
  let (text, over@(start, stop)) := (← r.get String "paste", ← r.get (Nat × Nat) "over")
  let whole := r.get? Bool "whole" == some true
  let doc ← r.document
  let i := doc.indexAt start
  -- A rebuilt state is worth keeping, so that much is done on the document itself.
  let doc ← doc.entries[i]?.elim (pure doc) (r.prepare doc i ·.shape.traits)
  let copy := s!"aside {← r.get String "id"}"
  documents.modify (·.insert copy doc)
  let json := json% { base: $copy, document: $copy, reuse: $(r.json.getObjValD "reuse") }
  let json := json.mergeObj <|
    if whole then json% { start: $start, stop: $stop } else json% { over: $over, paste: $text }
  let job ← Job.new
  let emit (event : Json) : IO Unit := do
    if (event.getObjVal? "inexact").toBool then r.emit event
  let work ← IO.asTask (prio := .dedicated) do
    try (if whole then check else paste) { r with json, text, job, emit } finally
      job.drain
      documents.modify (·.erase copy)
      origins.modify (·.erase copy)
  while !(← IO.hasFinished work) do
    if ← r.job.cancelled.isSet then
      job.cancel
      leaveBehind work
      r.job.check
    IO.sleep 1
  IO.ofExcept work.get

builtin_initialize addOperation "aside" aside

end Worker.Aside
