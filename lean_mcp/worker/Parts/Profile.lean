import Core.Fresh
import Core.Parts
import Core.Place
/-! Timing each command and tactic of a text, run one at a time so that the times add up. -/
open Lean Elab Tactic

namespace Worker.Profile

/-- The first byte, last byte and nanoseconds of each tactic that ran. -/
initialize timings : IO.Ref (Array (Array Nat)) ← IO.mkRef #[]

def evalTimed : Tactic := fun stx => do
  let started ← IO.monoNanosNow
  try evalTactic stx[0]
  finally
    let took := (← IO.monoNanosNow) - started
    timings.modify (·.push #[(startOf stx).getD 0, (stopOf stx).getD 0, took])

partial def withTimers (stx : Syntax) : Syntax :=
  if stx.isQuot then stx else
  let stx := stx.setArgs (stx.getArgs.map withTimers)
  (stepsIndex? stx).elim stx fun i => stx.setArg i <| stx[i].setArgs <|
    stx[i].getArgs.mapIdx fun k step => if k % 2 == 0 then partTactic `timed #[step] else step

def profile (r : Request) : IO Json := do
  timings.set #[]
  let map := r.input.fileMap
  let starts ← IO.mkRef (#[] : Array Json)
  discard <| { r with options := Elab.async.set r.options false }.elaborateWith fun parsed _ => do
    let now ← IO.monoNanosNow
    starts.modify (·.push (json% { command: $(parsed.shape.describe map parsed.first), "at": $now }))
    return if parsed.shape.declares then withTimers parsed.stx else parsed.stx
  return json% { starts: $(← starts.get), tactics: $(← timings.swap #[]) }

builtin_initialize
  addOperation "profile" profile
  addTactic `timed evalTimed

end Worker.Profile
