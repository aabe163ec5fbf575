import Exporter.Commands
import Worker.Basic
/-! The `commands` operation, on the worker. -/
open Lean Elab

namespace Worker.Plan

def run (r : Request) : IO Json := do
  let context : Command.Context :=
    { fileName := "<input>", fileMap := default, snap? := none, cancelTk? := r.job.cancelled }
  let state ← IO.mkRef (Command.mkState r.env {} r.options)
  let reply ← (commands r.json context state).toBaseIO
  r.job.check
  match reply with
  | .ok reply => return reply
  | .error error => throw (.userError (← error.toMessageData.toString))

end Worker.Plan
