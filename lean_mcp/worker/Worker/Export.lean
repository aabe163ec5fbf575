import Exporter.Describe
import Worker.ExportSyntax
import Worker.Fresh
/-! The `export` operation: elaborates a problem or a submission, for `Exporter.Describe`. -/
open Lean Elab

namespace Worker.Export

def elaborateGuarded (r : Request) : IO Elaborated := do
  let inspected ← IO.mkRef 0
  let afterTheorem ← IO.mkRef true
  let retired ← IO.mkRef false
  r.elaborate fun stx state => do
    if ← retired.get then return
    let mut runs := mayRunOwnCode stx
    unless ← afterTheorem.swap (stx[1].isOfKind ``Parser.Command.theorem) do
      let all ← declaredSoFar state.env
      runs := runs || (all.extract (← inspected.swap all.size)).any fun c =>
        c.kind != .thm && isProgram c.toConstantInfo
    if runs then
      retired.set true
      r.emit (json% { retire: true })

def run (r : Request) : IO Json := do
  let payload ← r.get Payload "export"
  -- `include_str` and `bv_check` look beside the file, even if the text has no module of its own.
  let json := (r.get? String "beside").elim r.json (r.json.setObjVal! "file" ·)
  let file ← elaborateGuarded { r with json }
  let steps := (file.commands.zip (file.outcomes.zip file.trees)).map fun ((stx, state), outcome, trees) =>
    { stx, state, trees := trees.get, names := outcome.names, failed := outcome.notes.any (·.isError),
      hasSorry := outcome.hasSorry, sorryLines := outcome.holes.map (·.line) }
  let reply ← describe payload { input := file.input, header := file.header, final := file.final, steps }
  return reply.mergeObj <| json% {
    messages: $(file.messages), volatile: $(file.outcomes.any (·.volatile)) }

end Worker.Export
