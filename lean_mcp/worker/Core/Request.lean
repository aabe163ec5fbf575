import Core.Overlay
/-! A request, the work that it has started, and Lean's messages as data. -/
open Lean Elab Language

namespace Worker

/-- A message. Lines and columns start at 1. -/
structure Note where
  severity : String
  line : Nat
  column : Nat
  endLine : Nat
  endColumn : Nat
  text : String
  «sorry» : Bool
  /-- The name that Lean gives this kind of error. -/
  error : Option Name := none
  deriving ToJson, FromJson, BEq

def Note.isError (note : Note) : Bool := note.severity == "error"

def notesOf (log : MessageLog) : BaseIO (Array Note) :=
  log.unreported.toArray.filter (!·.isSilent) |>.mapM fun message => do
    let stop := message.endPos.getD message.pos
    return {
      severity := match message.severity with
        | .error => "error" | .warning => "warning" | .information => "info"
      line := message.pos.line, column := message.pos.column + 1
      endLine := stop.line, endColumn := stop.column + 1
      text := (if message.caption.isEmpty then "" else message.caption ++ ":\n")
        ++ (← message.data.toString)
      «sorry» := message.data.hasTag (· == `hasSorry), error := message.errorName? }

/-- A command that was started, with every task that works on it. -/
structure Started where
  map : FileMap
  line : Nat
  /-- The elaboration of its terms and tactics, then all the rest. -/
  tasks : Array (SnapshotTask SnapshotTree)
  /-- Releases those who wait for its result. -/
  abandon : BaseIO Unit

/-- What one request has started. Another thread reads it to report on the work or to stop it. -/
structure Job where
  cancelled : IO.CancelToken
  started : IO.Ref (Array Started)

def Job.new : BaseIO Job := return { cancelled := ← IO.CancelToken.new, started := ← IO.mkRef #[] }

def Started.cancel (started : Started) : BaseIO Unit := do
  started.abandon
  started.tasks.forM (·.cancelRec)

def Job.cancel (job : Job) : BaseIO Unit := do
  job.cancelled.set
  (← job.started.get).forM (·.cancel)

def Job.add (job : Job) (started : Started) : BaseIO Unit := do
  job.started.modify (·.push started)
  if ← job.cancelled.isSet then started.cancel

def Job.check (job : Job) : IO Unit := do
  if ← job.cancelled.isSet then throw (.userError "cancelled")

/-- Lets cancelled work wind down behind the next request. If that takes over 30 s, the process ends. -/
def leaveBehind (work : Task α) : IO Unit := do
  if ← IO.hasFinished work then return
  discard <| IO.asTask (prio := .dedicated) do
    for _ in [0:300] do
      if ← IO.hasFinished work then return
      IO.sleep 100
    exitNow

/-- Returns when no tactic of the job runs any more. After a cancelled loop, Lean needs about as long
again to lint and free what the loop made. -/
def Job.drain (job : Job) : IO Unit := do
  let started ← job.started.get
  let all ← SnapshotTree.waitAll ⟨default, started.flatMap (·.tasks)⟩
  unless ← job.cancelled.isSet do return ← IO.wait all
  IO.wait (← SnapshotTree.waitAll ⟨default, started.filterMap (·.tasks[0]?)⟩)
  leaveBehind all

/-- The syntax of the first task that has not finished. Tasks are in the order of their start. -/
partial def unfinished (task : SnapshotTask SnapshotTree) : BaseIO (Option Syntax) := do
  match ← task.get? with
  | some tree => tree.children.findSomeM? unfinished
  | none => return task.stx?.filter (startOf · |>.isSome)

/-- The earliest command that is still running, and the part of it that runs now. -/
def Job.running (job : Job) : BaseIO Json := do
  for started in ← job.started.get do
    let some stx ← started.tasks.findSomeM? unfinished | continue
    let start := (startOf stx).getD 0
    return json% { command: $(started.line), line: $((started.map.toPosition ⟨start⟩).line),
      text: $(slice started.map.source start ((stopOf stx).getD start)) }
  return .null

structure Request where
  json : Json
  /-- The text of an operation that keeps no document. -/
  text : String
  /-- The imports with the overlay's theorems, under the request's module name. -/
  env : Environment
  overlay : Overlay := {}
  options : Options
  /-- Sends an event ahead of the reply. -/
  emit : Json → IO Unit
  job : Job
  /-- Whether a `sorry` comes with its goal, which takes about as long to print as a statement to elaborate. -/
  printsGoals : Bool := true
  /-- Sees each command just before it runs. -/
  watch : Started → BaseIO Unit := fun _ => pure ()

def Request.get (r : Request) (α) [FromJson α] (key : String) : IO α :=
  IO.ofExcept (r.json.getObjValAs? α key)

def Request.get? (r : Request) (α) [FromJson α] (key : String) : Option α :=
  (r.json.getObjValAs? α key).toOption

/-- Ends the request. Python sends it again once Lake has built the imports. -/
def needsExactImports (emit : Json → IO Unit) : IO α := do
  emit (json% { inexact: true })
  throw (.userError "the text can tell the imports from what Lake would build")

def Request.input (r : Request) : Parser.InputContext :=
  mkInput (.ofString r.text) ((r.get? String "file").getD "<input>")

end Worker
