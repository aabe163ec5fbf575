import Lean.Elab.Frontend
/-! `lean --run places.lean FILE` prints, as JSON lines, the parts of the file that prove one goal.
`tools/pasting.py` uses it. It shares no code with the worker, whose answers are under test. -/
open Lean Elab

def span (stx : Syntax) : Option (Nat × Nat) := do
  let .original .. := stx.getHeadInfo | none
  return ((← stx.getPos?).byteIdx, (← stx.getTailPos?).byteIdx)

/-- Each node with its ancestors, the nearest first. -/
partial def nodes (stx : Syntax) (above : List Syntax := []) : Array (Syntax × List Syntax) :=
  let path := if stx.isOfKind nullKind then above else stx :: above
  (if stx.isOfKind nullKind then #[] else #[(stx, above)]) ++ stx.getArgs.flatMap (nodes · path)

def label (stx : Syntax) : String := (stx.getKind.components.getLast?.getD .anonymous).toString false

def report (command : Syntax) (infos : Array (ContextInfo × Info)) : IO Unit := do
  let same (a b : Syntax) := span a == span b && a.getKind == b.getKind
  let runs (stx : Syntax) := infos.filterMap fun
    | (_, .ofTacticInfo info) => if same info.stx stx then some info else none
    | _ => none
  let print (kind : String) (start stop : Nat) (above : List Syntax) :=
    IO.println (json% { command: $(span command), kind: $kind, start: $start, stop: $stop,
                        within: $(above.map label) }).compress
  for (stx, above) in nodes command do
    let some (start, stop) := span stx | continue
    let some parent := above.head? | continue
    let steps := parent[0].getSepArgs
    if label parent == "convSeq1Indented" then
      if steps.any (same stx) && (runs stx).any (·.goalsBefore.length == 1) then
        print "conv" start ((span steps.back!).getD (0, stop)).2 above
    else if label parent == "tacticSeq1Indented" || label parent == "tactic_<;>_" then
      let later := if label parent == "tactic_<;>_" then #[stx] else steps
      for last in later.filter fun step => (span step).any (start ≤ ·.1) do
        let (firsts, lasts) := (runs stx, runs last)
        let closes := (firsts.zip lasts).all fun (a, b) =>
          !a.goalsBefore.isEmpty && b.goalsAfter == a.goalsBefore.tail
        if !stx.isAtom && !firsts.isEmpty && firsts.size == lasts.size && closes then
          print "tactic" start ((span last).getD (0, stop)).2 above
          break
    else if let some (context, .ofTermInfo info) := infos.find? fun
        | (_, .ofTermInfo info) => same info.stx stx && !info.isBinder && info.expectedType?.isSome
        | _ => false then
      let proof := context.runMetaM info.lctx (Meta.isProof info.expr)
      if (← proof.toBaseIO) matches .ok true then print "term" start stop above

unsafe def main (arguments : List String) : IO Unit := do
  let path := arguments.head!
  initSearchPath (← findSysroot)
  enableInitializersExecution
  let input := Parser.mkInputContext (← IO.FS.readFile path) path
  let (header, position, log) ← Parser.parseHeader input
  let (env, log) ← processHeader header {} log input
  let state := (← IO.processCommands input position (Command.mkState env log {})).commandState
  if state.messages.hasErrors then return
  for tree in state.infoState.trees do
    let infos : Array (ContextInfo × Info) :=
      tree.foldInfo (fun context info found => found.push (context, info)) #[]
    if let some first := infos.toList.head? then report first.2.stx infos
