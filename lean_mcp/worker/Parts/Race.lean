import Core.Parts
import Core.Try
/-! Runs many tactics on the goal at a place, on several threads, each from the same state.

This only proposes. A winner has not met the kernel, or the text around the place. -/
open Lean Elab Tactic Meta

namespace Worker.Race

/-- Heartbeats are counted as in `maxHeartbeats`, so a limit means the same on a busy machine. -/
structure Move where
  tactic : String
  heartbeats : Nat
  deriving FromJson

/-- Runs `opener`, and then gives each goal that it leaves to the first of `closers` that closes it. -/
structure Entrant where
  opener : Move
  closers : Array Move
  /-- How many goals may stay open before the closers give up on the rest. -/
  misses : Nat
  deriving FromJson

structure Moved where
  error : Option String := none
  parsed : Bool := true
  /-- It ran out of heartbeats. -/
  exhausted : Bool := false
  suggestion : Option String := none
  heartbeats : Nat := 0
  /-- The constants in the proofs that it finished. -/
  cites : Array String := #[]
  deriving ToJson

structure Subgoal where
  /-- The closers in their order. If the goal is `closed`, the last one did it. -/
  tried : Array Moved := #[]
  closed : Bool := false
  text : String := ""
  deriving ToJson

structure Finish where
  opener : Moved
  goals : Array Subgoal := #[]
  /-- The opener left the one goal as it was. -/
  idle : Bool := false
  milliseconds : Nat := 0
  deriving ToJson

def Finish.won (finish : Finish) : Bool := finish.opener.error.isNone && finish.goals.all (·.closed)

/-- Runs a tactic on the current goals. If it fails, or is to `close` them and does not, the state is
as before. Errors are put into words only if `verbose`, which can take longer than the tactic. -/
def play (scope : Command.State) (verbose close : Bool) (move : Move) : TacticM Moved := do
  let input := mkInput (.ofString move.tactic) (← getFileName)
  let stx ← match parseTactics input scope 0 with
    | .ok stx => pure stx
    | .error error => return { error, parsed := false }
  let (saved, goals, began) := (← saveState, ← getGoals, ← IO.getNumHeartbeats)
  let limited (context : Core.Context) := { context with
    fileMap := input.fileMap, ref := stx, initHeartbeats := began, maxHeartbeats := move.heartbeats * 1000 }
  let failed (error : Exception) : TacticM Moved := do
    let text ← if verbose then error.toMessageData.toString else pure ""
    saved.restore (restoreInfo := true)
    return { error := text, exhausted := error.isMaxHeartbeat }
  let moved ← tryCatchRuntimeEx (handler := failed) <| withTheReader Core.Context limited do
    discard getResetInfoTrees
    evalStep (mkNullNode #[stx])
    if close && !(← getUnsolvedGoals).isEmpty then throwError "goals remain"
    let terms ← goals.toArray.mapM (instantiateMVars <| .mvar ·)
    if terms.any (·.hasSorry) then throwError "closes the goal only with `sorry`"
    let cites ← (terms.filter (!·.hasExprMVar)).flatMapM (citedBy · scope.env)
    let offered (tree : InfoTree) := (tree.findInfo? (suggestionOf · |>.isSome)).bind suggestionOf
    return { suggestion := (← getInfoTrees).toList.findSome? offered, cites := cites.map (toString <| privateToUserName ·) }
  let heartbeats := ((← IO.getNumHeartbeats) - began) / 1000
  -- Some tactics catch the error of the limit, and fail in their own words.
  return { moved with heartbeats, exhausted := moved.error.isSome && (moved.exhausted || heartbeats ≥ move.heartbeats) }

def run (scope : Command.State) (verbose : Bool) (entrant : Entrant) : TacticM Finish := do
  let (began, given) := (← IO.monoMsNow, ← getGoals)
  let opener ← play scope verbose false entrant.opener
  let left ← if opener.error.isSome then pure [] else getUnsolvedGoals
  let mut goals : Array Subgoal := #[]
  for goal in left do
    if ← goal.isAssigned then continue
    setGoals [goal]
    let mut result : Subgoal := {}
    for closer in if goals.countP (!·.closed) ≤ entrant.misses then entrant.closers else #[] do
      let moved ← play scope false true closer
      result := { tried := result.tried.push moved, closed := moved.error.isNone }
      if result.closed then break
    if (verbose || entrant.misses > 0) && !result.closed then result := { result with text := toString (← ppGoal goal) }
    goals := goals.push result
  return { opener, goals, idle := left == given, milliseconds := (← IO.monoMsNow) - began }

/-- An action that any thread can run, any number of times, from the state as it is now. -/
def detached {α β : Type} (cancel : IO.CancelToken) (x : α → TacticM β) : TacticM (α → EIO Exception β) := do
  let (context, state) := (← read, ← get)
  let (termContext, termState) := (← readThe Term.Context, ← getThe Term.State)
  let (metaContext, metaState) := (← readThe Meta.Context, ← getThe Meta.State)
  let (core, coreState) := (← readThe Core.Context, ← getThe Core.State)
  let core := { core with cancelTk? := cancel, maxHeartbeats := 0, options := Elab.async.set core.options false }
  return fun a =>
    (((x a context).run' state).run' termContext termState).run' metaContext metaState |>.run' core coreState

/-- The results of the entrants that finished. With `patience`, the race ends that many milliseconds
after a win, or once all the entrants before the winner are done. -/
def race (r : Request) (_ : Environment) : TacticM Attempt := do
  let entrants ← r.get (Array Entrant) "entrants"
  let patience? := r.get? Nat "patience"
  let scopes := [{ header := "", opts := ← getOptions, currNamespace := ← getCurrNamespace, openDecls := ← getOpenDecls }]
  let scope := { Command.mkState (← getEnv) with scopes }
  let cancel ← IO.CancelToken.new
  setGoals [← getMainGoal]
  let start ← detached cancel (run scope (← r.get Bool "verbose"))
  let (next, results) := (← IO.mkRef 0, ← IO.mkRef (Array.replicate entrants.size (none : Option Finish)))
  let lanes ← (List.range (min (← r.get Nat "lanes") entrants.size)).mapM fun _ =>
    BaseIO.asTask (prio := .dedicated) do
      repeat
        let i ← next.modifyGet fun i => (i, i + 1)
        let some entrant := entrants[i]? | break
        let .ok finish ← (start entrant).toBaseIO | if ← cancel.isSet then break else continue
        if ← cancel.isSet then break
        results.modify (·.set! i finish)
        if finish.won && patience?.isSome then next.set entrants.size
  let all ← BaseIO.mapTasks (fun _ => pure ()) lanes (sync := true)
  let mut deadline := (← IO.monoMsNow) + (← r.get Nat "milliseconds")
  while (← IO.monoMsNow) < deadline && !(← IO.hasFinished all) && !(← r.job.cancelled.isSet) do
    if let (some patience, some winner) := (patience?, (← results.get).findIdx? (·.any (·.won))) then
      if ((← results.get).take winner).all (·.isSome) then break
      deadline := min deadline ((← IO.monoMsNow) + patience)
    IO.sleep 1
  cancel.set
  leaveBehind all
  return { found := toJson (← results.get) }

builtin_initialize addOperation "race" fun r => tryTactics r (some (race r))

end Worker.Race
