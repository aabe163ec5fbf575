import Core.Parts
import Exporter.Commands
/-! The `commands` operation, on the worker. -/
open Lean Elab

namespace Worker.Plans

def run (r : Request) : IO Json := do
  let context : Command.Context :=
    { fileName := "<input>", fileMap := default, snap? := none, cancelTk? := r.job.cancelled }
  let state ← IO.mkRef (Command.mkState r.env {} r.options)
  let reply ← (Plan.commands r.json context state).toBaseIO
  r.job.check
  match reply with
  | .ok reply => return reply
  | .error error => throw (.userError (← error.toMessageData.toString))

builtin_initialize addOperation "commands" run

end Worker.Plans
