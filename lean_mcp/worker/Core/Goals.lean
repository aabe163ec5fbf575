import Core.Place
import Core.Session
/-! The goals at a position, read from info trees. -/
open Lean Elab

namespace Worker

/-- Whether Lean stopped before this byte, or passed over the tactic there. Its info trees answer for
such a place with the goals of some block around it. -/
def unreached (live : Live) (notes : Array Note) (byte : Nat) : Bool :=
  let line := (live.map.toPosition ⟨byte⟩).line
  let (start, stop) := ((live.map.lineStart line).byteIdx, (live.map.lineStart (line + 1)).byteIdx)
  let infos := (infosOf live.trees.get fun info => info matches .ofTacticInfo _ | .ofTermInfo _).map (·.2.stx)
  let ran (step : Syntax) := infos.any (startOf · == startOf step)
  let errors := (notes.filter (·.isError)).map fun note =>
    (live.map.ofPosition ⟨note.line, note.column - 1⟩).byteIdx
  let failedIn (step : Syntax) (before : Nat) := errors.any fun at_ => covers step at_ && at_ < before
  let around := (stepsIn live.stx).filter (reaches · byte)
  -- After a branch that was not needed, the goals are those after the tactic that holds it.
  let stopped := failedIn ((around.filter ran).back?.getD live.stx) byte
  around.any (fun step => !ran step && (covers step byte || stopped))
    -- A later line of a tactic that failed, such as a case of `induction`.
    || around.back?.any fun step => covers step byte && failedIn step start
      && (step.find? fun part => part.getNumArgs == 0 && startsIn start stop part).isSome
      && !infos.any (startsIn start stop)

def goals (r : Request) : IO Json := do
  let line ← r.get Nat "line"
  let doc ← r.document
  let lineStart := doc.byteAt line
  let source := slice doc.text lineStart (doc.lineEnd line)
  let indent := (source.toList.takeWhile (·.isWhitespace)).length
  let column? := r.get? Nat "column"
  let byte := doc.byteAt line (column?.getD (indent + 1))
  let (_, entry, live) ← r.revive doc (doc.indexAt byte) (doc.lineEnd line)
  -- The command may have moved since it ran.
  let thenAt (byte : Nat) : BytePos := ⟨byte + live.first - entry.first⟩
  let trees := live.trees.get.toList
  let skipped (byte : Nat) := unreached live entry.result.notes (thenAt byte).byteIdx
  if skipped byte then
    return json% { before: null, after: null, expected: null, unreached: true, command: $(entry.report) }
  let stateAt (byte : Nat) : IO (Option (Array String)) := do
    let found := trees.flatMap (·.goalsAt? live.map (thenAt byte))
    if found.isEmpty || skipped byte then return none
    let shown ← found.mapM fun { ctxInfo, tacticInfo := info, useAfter, .. } => do
      -- A tactic that failed or gave up seems to leave no goals. They are still open.
      let start := live.map.toPosition (info.stx.getPos?.getD 0)
      let stop := live.map.toPosition (info.stx.getTailPos?.getD 0)
      let within (line column : Nat) :=
        !Position.lt ⟨line, column - 1⟩ start && !Position.lt stop ⟨line, column - 1⟩
      let { notes, holes, .. } := entry.result
      if !useAfter then showGoals ctxInfo info.mctxBefore info.goalsBefore
      else if notes.any fun note => note.isError && within note.line note.column then
        showGoals ctxInfo info.mctxBefore info.goalsBefore
      else
        let admitted := holes.filter (fun hole => within hole.line hole.column) |>.map (·.goal)
        return admitted ++ (← showGoals ctxInfo info.mctxAfter info.goalsAfter)
    return shown.toArray.flatten
  let before ← stateAt byte
  let after ← if column?.isSome then pure none else stateAt (doc.lineEnd line)
  let wanted := column?.isSome || (before.isNone && after.isNone)
  let term? : Option InfoWithCtx := if wanted then trees.findSome? (·.termGoalAt? (thenAt byte)) else none
  let expected ← match term? with
    | some { ctx, info := .ofTermInfo info, .. } => some <$> showExpectedType ctx info
    | _ => pure none
  return json% { before: $before, after: $after, expected: $expected, unreached: false,
                 command: $(entry.report) }

end Worker
