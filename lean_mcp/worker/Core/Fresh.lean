import Core.Document
/-! Elaborating a whole text from its start, so that no state is out of date.

With `resume`, the commands that the last text also started with, byte for byte, are not run again.
In the first that differs, Lean itself skips the tactics before the difference. -/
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

/-- A command that has run. -/
structure Step where
  parsed : Parsed
  run : Run

structure Remembered where
  text : String
  opening : Opening
  linted : Bool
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
  let (resume, linted) := (r.get? Bool "resume" == some true, r.needsLinters)
  let last := (← lastText.swap none).filter (·.sameHeader r)
  let opening ← (last.map (·.opening)).getDM (r.open input)
  let mut old := (last.filter (resume && ·.linted == linted)).elim #[] (·.steps)
  let mut (state, at_) := (opening.state, opening.next)
  let mut steps : Array Step := #[]
  repeat
    let parsed ← parse input state at_
    let parsed := { parsed with stx := ← each parsed state }
    let terminal := parsed.shape.role == .terminal
    let was := old[steps.size]?
    let run? := (was.filter (·.repeats input parsed state)).map (·.run)
    if run?.isNone then old := #[]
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
    let some outcome ← IO.wait run.outcome | throw (.userError "a command did not finish")
    notes := notes ++ parsed.notes ++ outcome.notes
    outcomes := outcomes.push outcome
  r.trust outcomes
  let kept := if resume then steps.take (outcomes.takeWhile (!·.volatile)).size else #[]
  lastText.set (some { text := r.text, opening, linted, steps := kept })
  return { input, header := opening.header, initial := r.env, final := state.env, outcomes,
           commands := steps.map fun step => (step.parsed.stx, step.run.after),
           messages := notes.map toJson, trees := steps.map (·.run.live.trees) }

def Request.elaborate (r : Request) (before : Syntax → Command.State → IO Unit) : IO Elaborated :=
  r.elaborateWith fun parsed state => before parsed.stx state *> pure parsed.stx

end Worker
