import Exporter.Commands
import Exporter.Describe
/-! A plugin for plain `lean`, for toolchains on which the worker does not build. It is a linter that
sees the state after each command, and prints the export at the end of the text.

The variable `LEAN_MCP_EXPORT` names the file that holds the payload. Progress and the reply are
JSON lines among Lean's messages. Neither it nor `Exporter` may import `Core`. -/
open Lean Elab

namespace Worker.Export

builtin_initialize linted : IO.Ref (Array (Syntax × Command.State)) ← IO.mkRef #[]

def ranAs (map : FileMap) (before : Environment) (stx : Syntax) (state : Command.State) : Ran :=
  let added := newConstants before state.env
  let trees := state.infoState.trees
  let all := added ++ trees.toArray.flatMap (transientConstants before)
  let hasSorry := all.any fun info => info.type.hasSorry || (valueOf info).any (·.hasSorry)
  let failed := state.messages.reportedPlusUnreported.any (·.severity == .error)
  let sorries := if hasSorry || failed then infosOf trees (isSorry ·.stx) else #[]
  let starts := (sorries.filterMap (startOf ·.2.stx)).toList.eraseDups.toArray
  { stx, state, hasSorry, failed, trees, names := added.map (·.name),
    sorryLines := starts.map fun start => (map.toPosition ⟨start⟩).line }

/-- Also says whether a command went unseen. Lean does not lint one that holds `#guard_msgs`, only
the command inside that, so whatever lies between those that it did is parsed again. -/
def gather (input : Parser.InputContext) (final : Environment) : IO (File × Bool) := do
  let (header, start, _) ← Parser.parseHeader input
  let first (stx : Syntax) := (startOf stx).getD input.fileMap.source.utf8ByteSize
  let mut before ← mkEmptyEnvironment
  let mut at_ := start
  let mut steps : Array Ran := #[]
  let mut unseen := false
  for (stx, state) in (← linted.get).qsort (first ·.1 < first ·.1) do
    let mut step := ranAs input.fileMap before stx state
    let mut stop := stx.getTrailingTailPos?.elim 0 (·.byteIdx)
    while at_.pos.byteIdx < first stx do
      let earlier := steps.back?.elim state (·.state)
      let (parsed, next, _) := Parser.parseCommand input (parserContext earlier) at_ {}
      if next.pos.byteIdx > first stx || Parser.isTerminalCommand parsed then
        if first parsed < first stx then
          step := { step with stx := parsed }
          stop := next.pos.byteIdx
        break
      at_ := next
      unseen := true
      steps := steps.push { stx := parsed, state := earlier, hasSorry := (parsed.find? isSorry).isSome }
    steps := steps.push step
    before := state.env
    at_ := parserAfter stop false
  return ({ input, header, final, steps }, unseen)

def finish (payload : Payload) (input : Parser.InputContext) (final : Environment) : IO Json := do
  -- A text that turns tasks on again has its earlier commands linted in their own time.
  for _ in [0:50] do
    unless (← linted.get).any (·.2.scopes.head!.opts.getBool `Elab.async) do break
    unless (← gather input final).2 do break
    IO.sleep 100
  describe payload (← gather input final).1

builtin_initialize
  let some file ← IO.getEnv "LEAN_MCP_EXPORT" | return
  let request ← IO.ofExcept (Json.parse (← IO.FS.readFile file))
  let out ← IO.getStdout
  let emit (event : Json) : IO Unit := out.putStr ("\n" ++ event.compress ++ "\n") *> out.flush
  -- For this request the text that Lean is given is empty, so the linter runs once.
  if request.getObjValD "op" == "commands" then
    return ← addLinter { name := `leanMcp.commands, run := fun _ => do
      emit (json% { reply: $(← Plan.commands request) }) }
  let payload : Payload ← IO.ofExcept (fromJson? request)
  addLinter { name := `leanMcp.export, run := fun stx => do
    let state ← get
    let map ← getFileMap
    linted.modify (·.push (stx, state))
    if Parser.isTerminalCommand stx then
      match ← (finish payload (Parser.mkInputContext map.source "<stdin>") state.env).toBaseIO with
      | .ok reply => emit (json% { reply: $reply })
      | .error error => emit (json% { failure: $(toString error) })
    else emit (json% { next: $((map.toPosition (stx.getTrailingTailPos?.getD 0)).line) }) }

end Worker.Export
