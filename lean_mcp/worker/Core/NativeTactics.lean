import Core.Compat
/-! Noticing when a proof might pass only because Mathlib's tactics run as native code.

They use fewer heartbeats than in the interpreter, so plain Lean could reach its limit. -/
open Lean Elab

namespace Worker

/-- Set before a text runs with native tactics. -/
initialize watchesHeartbeats : IO.Ref Bool ← IO.mkRef false

/-- A generous bound on how many times more heartbeats the interpreter uses. -/
def interpreterFactor : Nat := 25

/-- As a message, it stays with a command that is reused. -/
def nearLimitNote : String := "lean-mcp: near the heartbeat limit"

def registerHeartbeatWatch : IO Unit :=
  wrapBuiltin Tactic.tacticElabAttribute ``Parser.Tactic.tacticSeq fun lean stx => do
    lean stx
    unless ← watchesHeartbeats.get do return
    let context ← readThe Core.Context
    let used := (← IO.getNumHeartbeats) - context.initHeartbeats
    if context.maxHeartbeats != 0 && used * interpreterFactor > context.maxHeartbeats then
      logInfo nearLimitNote

end Worker
