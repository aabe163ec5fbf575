import Core.Request
/-! Stopping a text at its first certain error.

An error is certain once it is in a command's tree of snapshots, since the final messages are read
from there. What `first`, `try` or `#guard_msgs` takes back never gets that far. Error recovery
stays on, since turning it off can change what a backtracking tactic does. -/
open Lean Elab Language

namespace Worker

/-- Under `warningAsError`, the note on a `sorry` is an error too. -/
def Note.isFailure (note : Note) : Bool := note.isError && !note.sorry

/-- Calls `found` for each task that reports an error, in that task's thread and before it goes on. -/
partial def onFailure (found : SnapshotTask SnapshotTree → BaseIO Unit) (task : SnapshotTask SnapshotTree) :
    BaseIO Unit :=
  BaseIO.chainTask (sync := true) task.task fun tree => do
    let fails (message : Message) :=
      message.severity == .error && !message.isSilent && !message.data.hasTag (· == `hasSorry)
    if tree.element.diagnostics.msgLog.unreported.any fails then found task
    else tree.children.forM (onFailure found)

/-- The request, made to stop the thread that meets an error, and all later commands. `failed` is
then set. Earlier commands go on, so the error that counts is the first in the text.

The command's other tasks go on too. They check the auxiliary lemmas of its earlier tactics, which the
next text may reuse. -/
def Request.stoppingAtError (r : Request) (failed : IO.Ref Bool) : Request :=
  { r with watch := fun started => do
      let count := (← r.job.started.get).size
      if ← failed.get then return ← started.cancel
      started.tasks.forM <| onFailure fun task => do
        task.cancelTk?.forM (·.set)
        failed.set true
        ((← r.job.started.get).extract count).forM (·.cancel) }

/-- Set before a text runs that is to stop at its first error. -/
initialize stopsAtError : IO.Ref Bool ← IO.mkRef false

open Tactic in
/-- After a failure, `all_goals` and `<;>` try the other goals and then fail. They may as well fail at
once: whatever catches that either keeps the error or goes back to the state before them. -/
def registerEarlyFailure : IO Unit :=
  wrapBuiltin tacticElabAttribute ``Parser.Tactic.allGoals fun lean stx => do
    unless ← stopsAtError.get do return ← lean stx
    let mut left := #[]
    for goal in ← getGoals do
      setGoals [goal]
      lean stx
      left := left ++ (← getGoals)
    setGoals left.toList

end Worker
