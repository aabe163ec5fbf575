import Core.Document
import Core.FirstError
/-! Elaborating a whole text from its start, so that no state is out of date.

With `resume`, the commands that the last text also started with, byte for byte, are not run again.
In the first that differs, Lean itself skips the tactics before the difference.
With `firstError`, nothing runs after an error, and a command that does not parse is not run. -/
open Lean Elab

namespace Worker

structure Elaborated where
  input : Parser.InputContext
  header : Syntax
  initial : Environment
  final : Environment
  /-- Each command with the state after it. -/
  commands : Array (Syntax × Command.State)
  outcomes : Array Outcome
  messages : Array Json
  /-- For each command. -/
  trees : Array (Task (PersistentArray InfoTree))
  /-- With `firstError`: the error at which it stopped. The other fields then lack commands. -/
  stoppedAt : Option Note

/-- A command that has run. -/
structure Step where
  parsed : Parsed
  run : Run

structure Remembered where
  text : String
  opening : Opening
  /-- Whether linters ran, and whether it was to stop at an error. -/
  mode : Bool × Bool
  /-- Empty unless the request had `resume`. -/
  steps : Array Step := #[]

initialize lastText : IO.Ref (Option Remembered) ← IO.mkRef none

/-- Parsing a header takes milliseconds. To see that one has ended, the parser reads one more word,
and further only after `public` or `meta`. -/
def Remembered.sameHeader (last : Remembered) (r : Request) : Bool :=
  let stop := last.opening.next.pos.byteIdx
  let after := String.ofList ((slice last.text stop last.text.utf8ByteSize).toList.take 8)
  address last.opening.state.env == address r.env && after.length == 8
    && !after.startsWith "public" && !after.startsWith "meta"
    && r.text.startsWith (slice last.text 0 stop ++ after)

/-- Whether running the command on this state would be the very same computation. -/
def Step.repeats (old : Step) (input : Parser.InputContext) (parsed : Parsed)
    (state : Command.State) : Bool :=
  let bytes (map : FileMap) (p : Parsed) := slice map.source p.start p.next.pos.byteIdx
  address old.run.live.before == address state.env && old.parsed.start == parsed.start
    && bytes old.run.live.map old.parsed == bytes input.fileMap parsed
    && old.parsed.stx.eqWithInfo parsed.stx && parsed.shape.role != .terminal

/-- Linters only warn, unless warnings count as errors or `#guard_msgs` expects them. -/
def Request.needsLinters (r : Request) : Bool :=
  r.get? Bool "lint" != some false || warningAsError.get r.options
    || ["warningAsError", "guard_msgs"].any fun word => (r.text.splitOn word).length > 1

def withoutLinters (action : IO α) : IO α := do
  let linters ← Command.lintersRef.swap #[]
  try action finally Command.lintersRef.set linters

/-- `each` is called before each command and gives the syntax to run in its place. -/
def Request.elaborateWith (r : Request) (each : Parsed → Command.State → IO Syntax) :
    IO Elaborated := (if r.needsLinters then id else withoutLinters) do
  let input := r.input
  let (resume, stops) := (r.get? Bool "resume" == some true, r.get? Bool "firstError" == some true)
  let (mode, failed) := ((r.needsLinters, stops), ← IO.mkRef false)
  stopsAtError.set stops
  let r := if stops then r.stoppingAtError failed else r
  let firstError (notes : Array Note) := if stops then notes.find? (·.isFailure) else none
  let last := (← lastText.swap none).filter (·.sameHeader r)
  let opening ← (last.map (·.opening)).getDM (r.open input)
  let mut old := (last.filter (resume && ·.mode == mode)).elim #[] (·.steps)
  let mut (state, at_) := (opening.state, opening.next)
  let mut steps : Array Step := #[]
  let mut stoppedAt := none
  repeat
    -- Any other command may have been stopped before it added its notation.
    if (← failed.get) && steps.back?.any (·.parsed.shape.role != .theorem) then break
    let parsed ← parse input state at_
    stoppedAt := firstError parsed.notes
    if stoppedAt.isSome then (← r.job.started.get).forM (·.cancel)
    if stoppedAt.isSome || (← failed.get) then break
    let parsed := { parsed with stx := ← each parsed state }
    let terminal := parsed.shape.role == .terminal
    let was := old[steps.size]?
    let run? := (was.filter (·.repeats input parsed state)).map (·.run)
    if run?.isNone then old := #[]
    if (run?.bind (·.outcome.get)).any (firstError ·.notes |>.isSome) then failed.set true
    let run ← run?.getDM <| r.run input parsed state
      (old? := was.map (·.run.live))
      (earlier := if terminal then steps.map (·.parsed.stx) else #[])
      (plugins := steps.back?.elim opening.plugins (·.run.plugins))
    (state, at_) := (run.after, parsed.next)
    steps := steps.push { parsed, run }
    if terminal then break
  let mut notes := opening.notes
  let mut outcomes := #[]
  for { parsed, run } in steps do
    let some outcome ← IO.wait run.outcome
      | if stoppedAt.isSome then break else throw (.userError "a command did not finish")
    notes := notes ++ parsed.notes ++ outcome.notes
    outcomes := outcomes.push outcome
    if let some error := firstError outcome.notes then
      stoppedAt := stoppedAt <|> error
      break
  if stoppedAt.isNone && (← failed.get) then throw (.userError "the first error is lost")
  r.trust outcomes
  -- If nothing ran, the last text's later commands may still be of use to the next.
  let kept := if !old.isEmpty then old else steps.take (outcomes.takeWhile (!·.volatile)).size
  lastText.set (some { text := r.text, opening, mode, steps := if resume then kept else #[] })
  return { input, header := opening.header, initial := r.env, final := state.env, outcomes, stoppedAt,
           commands := steps.map fun step => (step.parsed.stx, step.run.after),
           messages := notes.map toJson, trees := steps.map (·.run.live.trees) }

def Request.elaborate (r : Request) (before : Syntax → Command.State → IO Unit) : IO Elaborated :=
  r.elaborateWith fun parsed state => before parsed.stx state *> pure parsed.stx

end Worker
