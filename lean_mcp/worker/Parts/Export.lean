import Core.NativeTactics
import Core.OwnCode
import Core.Parts
import Exporter.Describe
/-! The `export` operation: elaborates a problem or a submission, for `Exporter.Describe`. -/
open Lean Elab

namespace Worker.Export

def run (r : Request) : IO Json := do
  let payload ← r.get Payload "export"
  -- `include_str` and `bv_check` look beside the file, even if the text has no module of its own.
  let json := (r.get? String "beside").elim r.json (r.json.setObjVal! "file" ·)
  watchesHeartbeats.set (r.get? Bool "native" == some true)
  let file ← elaborateGuarded { r with json, printsGoals := false }
  if let some error := file.stoppedAt then return json% { stoppedAt: $error }
  let notes := file.outcomes.flatMap (·.notes)
  if (← watchesHeartbeats.get) && notes.any (·.text == nearLimitNote) && !notes.any (·.isFailure) then
    throw (.userError nearLimitNote)
  let steps := (file.commands.zip (file.outcomes.zip file.trees)).map fun ((stx, state), outcome, trees) =>
    { stx, state, trees := trees.get, names := outcome.names, failed := outcome.notes.any (·.isError),
      hasSorry := outcome.hasSorry, sorryLines := outcome.holes.map (·.line) }
  let reply ← describe payload { input := file.input, header := file.header, final := file.final, steps }
  return reply.mergeObj <| json% {
    messages: $(file.messages), volatile: $(file.outcomes.any (·.volatile)) }

builtin_initialize addOperation "export" run

end Worker.Export
