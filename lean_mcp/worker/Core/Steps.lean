import Core.Compat
import Core.Shape
/-! Reusing the tactics before an edit where Lean's own incrementality does not reach: under `match`,
equations, `calc`, `first`, `<;>` or a nested `by`, and in a `cases` after an error.

Each such tactic is recorded with the state before and after it. The next run of the command applies
the recorded change if the tactic lies before the edit and meets the same state. -/
open Lean Elab Tactic

namespace Worker

/-- What one run of a command does in Lean's place. -/
structure Hooks where
  /-- Runs a tactic that is written in the text. -/
  step : Tactic
  /-- Sees each identifier before it is elaborated as a term. -/
  ident : Syntax → TermElabM Unit

/-- By the address of the run's own copy of the file map, which every task of the run inherits. -/
initialize activeHooks : IO.Ref (Std.HashMap USize Hooks) ← IO.mkRef {}

@[noinline] def newFileMap (source : String) (positions : Array BytePos) : FileMap := { source, positions }

/-- The input on which to run a command with these hooks, and an action that removes them. -/
def Hooks.install (hooks : Hooks) (input : Parser.InputContext) :
    BaseIO (Parser.InputContext × BaseIO Unit) := do
  let map := newFileMap input.fileMap.source input.fileMap.positions
  activeHooks.modify (·.insert (address map) hooks)
  return (mkInput map input.fileName, do activeHooks.modify (·.erase (address map)); keepAlive map)

def currentHooks : CoreM (Option Hooks) := return (← activeHooks.get)[address (← getFileMap)]?

/-- Lean's `evalSepTactics` without incrementality, with `run` for the tactics of the text. -/
partial def evalSteps (run : Tactic) (steps : Syntax) : TacticM Unit := do
  unless steps[0].getHeadInfo matches .original .. && steps[0].getTailInfo matches .original .. do
    return ← evalSepTactics steps
  let rest (k : Nat) := mkNullNode (steps.getArgs.extract k)
  Term.withReuseContext (rest 1) do
    run steps[0]
    saveTacticInfoForToken steps[1]
    Term.withReuseContext (rest 2) (evalSteps run (rest 2))

def registerHooks : IO Unit := do
  wrapBuiltin tacticElabAttribute ``Parser.Tactic.tacticSeq1Indented fun lean stx => do
    let (some hooks, none) := (← currentHooks, (← readThe Term.Context).tacSnap?) | lean stx
    Term.withReuseContext stx[0] (evalSteps hooks.step stx[0])
  wrapBuiltin Term.termElabAttribute identKind fun lean stx type? => do
    (← currentHooks).forM (·.ident stx)
    lean stx type?

/-- The outermost tactic blocks of two pieces of syntax, in pairs, if all else is the same.
The block of an auto-param or a quotation does not count: it is stored, and earlier tactics can see it. -/
partial def pairBlocks (old new : Syntax) : Option (Array (Syntax × Syntax)) :=
  if old.getKind != new.getKind then none
  else if new.isOfKind ``Parser.Tactic.tacticSeq1Indented then some #[(old[0], new[0])]
  else if new.isOfKind ``Parser.Term.binderTactic || new.isQuot
      || new.getNumArgs == 0 || old.getNumArgs != new.getNumArgs then
    if old.structEq new then some #[] else none
  else (old.getArgs.zip new.getArgs).flatMapM fun (a, b) => pairBlocks a b

/-- The byte where the first changed tactic starts. A tactic or command reads all of its own syntax,
such as later patterns, before it runs a block. So a change outside its blocks counts from its start. -/
partial def firstChange (old new : Syntax) (start : Nat := 0) : Nat :=
  let differ (pair : Syntax × Syntax) := !pair.1.eqWithInfo pair.2
  match (pairBlocks old new).map (·.find? differ) with
  | none => start
  | some none => (stopOf new).getD start
  | some (some (olds, news)) =>
    let steps := olds.getArgs.zip news.getArgs
    let same := (steps.takeWhile (!differ ·)).map (·.2)
    let start := (stopOf (mkNullNode same) <|> startOf news).getD start
    steps[same.size]?.elim start fun (a, b) => firstChange a b start

/-- A tactic that ran to its end. -/
structure RecordedStep where
  stx : Syntax
  /-- How errors were handled around it. -/
  recovery : List Bool
  before : Tactic.SavedState
  after : Tactic.SavedState

open PersistentHashMap in
/-- Compares two maps that were filled in the same order, passing over the nodes that they share. -/
partial def sameEntries (same : Expr → Expr → Bool) (a b : Node MVarId Expr) : Bool :=
  address a == address b || match a, b with
    | .collision ks vs _, .collision ls ws _ => ks == ls && vs.isEqv ws same
    | .entries xs, .entries ys => xs.isEqv ys fun
      | .entry k v, .entry l w => k == l && same v w
      | .ref a, .ref b => sameEntries same a b
      | .null, .null => true
      | _, _ => false
    | _, _ => false

/-- Whether the tactic would do the same again in the state `now`. -/
def RecordedStep.applies (step : RecordedStep) (now : Tactic.SavedState) (change : Nat) : Bool :=
  let summary (state : Tactic.SavedState) :=
    let { core, «meta», .. } := state.term.meta
    (state.tactic.goals, core.ngen.curr, core.nextMacroScope, «meta».mctx.mvarCounter,
      core.messages.hasErrors, state.term.elab.letRecsToLift.length, state.term.elab.pendingMVars)
  let assigned (state : Tactic.SavedState) := state.term.meta.meta.mctx.eAssignment.root
  -- A recursive call holds its range, for the errors of the termination check.
  let moved (e : Expr) := (getRecAppSyntax? e).any fun call => (stopOf call).any (change < ·)
  let (before, after) := (step.before.term.elab, step.after.term.elab)
  summary step.before == summary now && step.after.term.meta.core.traceState.traces.isEmpty
    -- It left alone the blocks that wait around it, which hold the old text.
    && after.pendingMVars.isEmpty && after.letRecsToLift.length == before.letRecsToLift.length
    && before.syntheticMVars.all (fun id _ => after.syntheticMVars.contains id)
    && sameEntries (fun a b => address a == address b || a.equal b && (a.find? moved).isNone)
      (assigned step.before) (assigned now)

/-- The state after the tactic. Whatever holds syntax or positions comes from `now`, with only what
the tactic itself added. -/
def RecordedStep.stateAfter (step : RecordedStep) (now : Tactic.SavedState) : Tactic.SavedState :=
  let grown {α} (part : Core.SavedState → PersistentArray α) :=
    (part step.after.term.meta.core).foldl (·.push ·) (part now.term.meta.core)
      (start := (part step.before.term.meta.core).size)
  let stacked {α} (part : Term.State → List α) :=
    let after := part step.after.term.elab
    after.take (after.length - (part step.before.term.elab).length) ++ part now.term.elab
  let (core, old) := (now.term.meta.core, step.after.term.meta.core)
  { step.after with
    term.elab.syntheticMVars :=
      now.term.elab.syntheticMVars.toList.foldl (fun all (id, decl) => all.insert id decl)
        step.after.term.elab.syntheticMVars
    term.elab.mvarErrorInfos := stacked (·.mvarErrorInfos)
    term.elab.levelMVarErrorInfos := stacked (·.levelMVarErrorInfos)
    term.elab.letRecsToLift := now.term.elab.letRecsToLift
    term.meta.core := { old with
      messages := { core.messages with
        unreported := grown (·.messages.unreported), loggedKinds := old.messages.loggedKinds }
      infoState := { core.infoState with
        trees := grown (·.infoState.trees)
        assignment := core.infoState.assignment.foldl (·.insert · ·) old.infoState.assignment }
      snapshotTasks :=
        core.snapshotTasks ++ old.snapshotTasks.extract step.before.term.meta.core.snapshotTasks.size } }

/-- The recorded tactics of a command, by their range of bytes. -/
abbrev Steps := Std.HashMap (Nat × Nat) RecordedStep

/-- Runs or replays a tactic. `reached` is how far into the text the run has been. A tactic that runs
after a later one, or for a second time, may depend on the text after it, so it is not recorded. -/
def runStep (steps : IO.Ref Steps) (reached : IO.Ref Nat) (change : Nat) : Tactic := fun stx => do
  let range := ((startOf stx).getD 0, (stopOf stx).getD 0)
  if (← reached.modifyGet fun byte => (byte, max byte range.1)) > range.1 then return ← evalTactic stx
  let before ← Tactic.saveState
  let recovery := [(← read).recover, (← readThe Term.Context).errToSorry,
    (← readThe Core.Context).suppressElabErrors]
  let old? := (← steps.get)[range]?.filter fun old =>
    old.recovery == recovery && old.stx.eqWithInfo stx && old.applies before change
  let result? := old?.map fun old => ((), old.stateAfter before)
  let (_, after) ← try Tactic.withRestoreOrSaveFull result? none (evalTactic stx)
    finally reached.modify (max range.2)
  if old?.isNone then steps.modify (·.insert range { stx, recovery, before, after })

end Worker
