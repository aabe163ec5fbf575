import Core.Termination
/-! What one run of a long proof leaves for the next, beyond Lean's own snapshots. -/
open Lean Elab Language

namespace Worker

/-- Which of the shortcuts a run may take. Submissions take none. -/
inductive Shortcuts
  | none
  /-- It records its tactics, and replays those before the edit. -/
  | steps
  /-- It may also skip the termination check of a failed proof. -/
  | termination
  deriving BEq

/-- Shorter commands are not worth the memory. -/
def minRecordedBytes := 256

structure Resume where
  stx : Syntax
  text : String
  steps : IO.Ref Steps
  /-- The latest body of this theorem about which the termination check and the kernel said nothing. -/
  checked : IO.Ref (Option ProofBody)
  /-- Whether this run may skip the termination check, and whether it did. -/
  maySkip : Bool
  skipped : IO.Ref Bool

/-- The first byte from `start` on at which two texts differ, or else `stop`. -/
def firstDifference (a b : String) (start stop : Nat) : Nat :=
  let (a, b) := ((slice a start stop).toUTF8, (slice b start stop).toUTF8)
  start + ((List.range a.size).find? fun i => a[i]? != b[i]?).getD a.size

/-- Prepares a run from `old?`, which ran at the same place and on the same state. -/
def Resume.start (shortcuts : Shortcuts) (text : String) (stx : Syntax) (shape : Shape)
    (snapshot : SnapshotTask DynamicSnapshot) (old? : Option Resume) : OptionT BaseIO (Resume × Hooks) := do
  guard (shortcuts != .none && shape.size ≥ minRecordedBytes)
  let first := (startOf stx).getD 0
  let change := old?.elim 0 fun old =>
    min (firstChange old.stx stx) (firstDifference old.text text first (first + shape.size))
  let steps ← IO.mkRef (((← old?.mapM (·.steps.get)).getD {}).filter fun range _ => range.2 ≤ change)
  let hints? := (terminationHints? stx).filter fun _ => shape.role == .theorem && shape.contained
  let same? := old?.filter fun old => hints?.isSome && (withoutProof old.stx).structEq (withoutProof stx)
  let checked? := (← same?.mapM (·.checked.get)).join
  let maySkip := shortcuts == .termination && checked?.isSome && !stx.hasMissing
  let (skipped, asked) := (← IO.mkRef false, ← IO.mkRef !maySkip)
  let ident (name : Syntax) : TermElabM Unit := do
    let (some checked, some hints) := (checked?, hints?) | return
    -- The check begins by elaborating the measure.
    if (startOf hints).any (fun start => (startOf name).any (start ≤ ·)) then
      unless ← asked.swap true do skipTermination checked snapshot hints skipped
  return ({ stx, text, steps, checked := ← IO.mkRef checked?, maySkip, skipped },
    { step := runStep steps (← IO.mkRef 0) change, ident })

/-- Remembers the body if its termination check was silent. `later` has the messages from after the
body, `holes` the lines with a `sorry`, and `added` the new constants. -/
def Resume.finish (resume : Resume) (map : FileMap) (snapshot : SnapshotTask DynamicSnapshot)
    (later : SnapshotTree) (holes : Array Nat) (added : Array ConstantInfo) : BaseIO Unit := do
  let some start := (terminationHints? resume.stx).bind startOf | return
  let line := (map.toPosition ⟨start⟩).line
  let silent := holes.all (· < line) && later.getAll.all fun part =>
    part.diagnostics.msgLog.unreported.all fun message => message.severity != .error && message.pos.line < line
  -- A bare `sorry` shows a check that was skipped, or whose error Lean hid for citing a failed term.
  if silent && !added.any fun info => (valueOf info).any (·.isSorry) then
    if let some body ← (bodySnapshot? snapshot).run then resume.checked.set (some (.of body))

end Worker
