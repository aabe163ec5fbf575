import Worker.Command
/-! Elaborating a whole text with nothing reused and nothing kept. -/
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

/-- `each` is called before each command and gives the syntax to run in its place. -/
def Request.elaborateWith (r : Request) (each : Parsed → Command.State → IO Syntax) :
    IO Elaborated := do
  let input := r.input
  let opening ← r.open input
  let mut (state, at_) := (opening.state, opening.next)
  let mut commands := #[]
  let mut pending := #[]
  repeat
    let parsed ← parse input state at_
    let terminal := parsed.shape.role == .terminal
    let run ← r.run input { parsed with stx := ← each parsed state } state
      (earlier := if terminal then commands.map (·.1) else #[])
    (state, at_) := (run.after, parsed.next)
    commands := commands.push (parsed.stx, state)
    pending := pending.push (parsed.notes, run.outcome)
    if terminal then break
  let mut notes := opening.notes
  let mut outcomes := #[]
  for (parseNotes, task) in pending do
    let some outcome ← IO.wait task | throw (.userError "a command did not finish")
    notes := notes ++ parseNotes ++ outcome.notes
    outcomes := outcomes.push outcome
  return { input, header := opening.header, initial := r.env, final := state.env, commands,
           outcomes, messages := notes.map toJson }

def Request.elaborate (r : Request) (before : Syntax → Command.State → IO Unit) : IO Elaborated :=
  r.elaborateWith fun parsed state => before parsed.stx state *> pure parsed.stx

end Worker
