import Counterexamples.Numeric
import Counterexamples.Values
/-! Looking for values that make a statement false. Only what the kernel confirms counts. -/
open Lean Elab Meta

namespace Worker.Counterexamples

/-- Applies a proof of a statement to the values (`none`: a hypothesis), and gets to `False`. -/
partial def refuteAt (proof type : Expr) (values : List (Option Expr)) : SearchM (Option Expr) := do
  match type.consumeMData.headBeta, values with
  | .letE _ _ value body _, _ => refuteAt proof (body.instantiate1 value) values
  | .forallE _ domain body _, value? :: values =>
    let some value ← value?.elim (return ((← settle domain).filter (·.1)).map (·.2)) (pure ∘ some)
      | return none
    refuteAt (.app proof value) (body.instantiate1 value) values
  | claim, _ =>
    modify ({ · with satisfiable := true })
    let settled ← settle claim
    modify fun t => { t with tested := t.tested + (settled.any (·.1)).toNat }
    return (settled.filter (!·.1)).map (·.2.app proof)

/-- Which values the remaining variables get. -/
inductive Choice where
  /-- All those whose places in the pools have this sum. -/
  | ofSize (size : Nat)
  | random
  | given (values : List Value)

def Choice.next (choice : Choice) (pool : SearchM (Array Value)) : SearchM (Array (Value × Choice)) := do
  match choice with
  | .ofSize size => return ((← pool).extract 0 (size + 1)).mapIdx fun place => (·, .ofSize (size - place))
  | .random => return (← pick (← pool)).toArray.map (·, .random)
  | .given values => return values.head?.toArray.map (·, .given values.tail)

/-- The values as text, and a proof of the statement's negation. -/
abbrev Refutation := Array String × Expr

def going : SearchM Bool := do
  let (t, effort) := (← get, ← read)
  let spent := (← IO.getNumHeartbeats) - t.began + t.charged
  return t.guesses < effort.guesses && spent < effort.work * 1000 && t.stopped < 2 && (← inTime)

def beginStage : SearchM Unit := do
  let began ← IO.getNumHeartbeats
  modify ({ · with began, charged := 0, guesses := 0 })

/-- Whether the hypothesis or conclusion at a position seems to hold. -/
def screen (position : Nat) (claim : Expr) : SearchM (Option Bool) := do
  if let some holds := guessTruth claim then return holds
  let misses := (← get).misses.getD position 0
  if misses ≥ 4 || (← get).failures ≥ (← read).failures then return none
  let found ← evaluate claim
  modify fun t => { t with misses := t.misses.insert position (if found.isSome then 0 else misses + 1) }
  return found.map (·.1)

def confirm (statement : Expr) (values : Array (Option (Name × Value))) : SearchM (Option Refutation) :=
  withLocalDeclD `statement statement fun assumed => do
    modify fun t => { t with proofs := t.proofs + 1 }
    let some absurd ← refuteAt assumed statement (values.toList.map (·.map (·.2.term))) | return none
    let proof ← mkLambdaFVars #[assumed] absurd
    unless ← kernelAccepts proof (mkNot statement) do return none
    let shown ← values.reduceOption.filterMapM fun (name, value) => do
      let text ← value.text
      return if text.isEmpty then none else some s!"{name.eraseMacroScopes} = {text}"
    return (shown, proof)

/-- Gives values to the variables of `type`, the rest of `statement`. While `sure`, the hypotheses
so far hold. -/
partial def assign (statement : Expr) (hints : Hints) (choice : Choice) (type := statement) (sure := true)
    (values : Array (Option (Name × Value)) := #[]) : SearchM (Option Refutation) := do
  modify fun t => { t with guesses := t.guesses + 1 }
  match type.consumeMData.headBeta with
  | .letE _ _ value body _ => assign statement hints choice (body.instantiate1 value) sure values
  | .forallE name domain body binder =>
    if !body.hasLooseBVars && (guessTruth domain).isSome || (← isProp domain) then
      let holds ← screen values.size domain
      if holds == false then return none
      let proof? ← if body.hasLooseBVars then evaluate domain else pure none
      let rest := body.instantiate1 (proof?.elim (mkApp (mkConst ``lcProof) domain) (·.2))
      assign statement hints choice rest (sure && holds.isSome) (values.push none)
    else
      let options ← match definedIn body with
        | some term => pure #[({ term }, choice)]
        | none => choice.next (valuesOf hints domain binder.isInstImplicit)
      options.findSomeM? fun (value, choice) => do
        unless ← going do return none
        assign statement hints choice (body.instantiate1 value.term) sure (values.push (name, value))
  | claim =>
    let terms := values.reduceOption.map (·.2.term)
    if choice matches .ofSize (_ + 1) || (← get).seen.contains terms then return none
    let holds ← screen values.size claim
    modify fun t => { t with satisfiable := t.satisfiable || sure, seen := t.seen.insert terms,
                             tested := t.tested + (sure && holds == true).toNat }
    let (t, effort) := (← get, ← read)
    if holds == true || t.proofs ≥ effort.proofs then return none
    if t.failures ≥ effort.failures && !(sure && holds.isSome) then return none
    confirm statement values

/-- The statement as arithmetic, if its variables are numbers, or are defined by a hypothesis. -/
partial def puzzleOf (type : Expr) (vars : Array Expr := #[]) (known := Formula.of #[] (mkConst ``True)) :
    MetaM (Option Puzzle) := do
  match type.consumeMData.headBeta with
  | .letE _ _ value body _ => puzzleOf (body.instantiate1 value) vars known
  | .forallE name domain body _ =>
    if ← isProp domain then
      withLocalDeclD name domain fun h => puzzleOf (body.instantiate1 h) vars (.and known (.of vars domain))
    else if let some value := definedIn body then puzzleOf (body.instantiate1 value) vars known
    else if !isNumeric domain.consumeMData then return none
    else withLocalDeclD name domain.consumeMData fun x => puzzleOf (body.instantiate1 x) (vars.push x) known
  | claim =>
    if vars.isEmpty then return none
    return some { types := ← vars.mapM inferType, hypotheses := known, wanted := (Formula.of vars claim).not }

def numerically (statement : Expr) (hints : Hints) : SearchM (Option Refutation) := do
  let some puzzle ← puzzleOf statement | return none
  (puzzle.search hints.numbers (← read).points 3).findSomeM? fun point => do
    let values ← (point.zip puzzle.types).filterMapM fun (a, type) => written type (toString a)
    beginStage
    assign statement hints (.given values.toList)

/-- Tries the simplest values, then a numeric search, then larger values at random. -/
def refute (statement : Expr) : SearchM (Option Refutation) := do
  if statement.hasMVar || statement.hasSorry || !(← isProp statement) then return none
  let hints ← Hints.of statement
  let among (choices : List Choice) := choices.findSomeM? fun choice => do
    if ← going then assign statement hints choice else return none
  let stages := [(3, among ((List.range 64).map .ofSize)), (2, numerically statement hints),
                 (1, among (.replicate 300 .random))]
  let deadline := (← get).deadline
  let found ← stages.findSomeM? fun (left, stage) => do
    let now ← IO.monoMsNow
    if deadline ≤ now then return none
    let share := if left == 3 then (deadline - now) * 2 / 3 else deadline - now
    modify fun t => { t with deadline := now + share, proofs := t.proofs - 3,
                             failures := t.failures - (left == 2).toNat }
    beginStage
    stage
  modify ({ · with deadline })
  return found

/-- One instance of a statement over all universes, which is enough to refute it. -/
def atLowestUniverse (statement : Expr) : Expr :=
  let names := (collectLevelParams {} statement).params.toList
  statement.instantiateLevelParams names (names.map fun _ => .zero)

end Worker.Counterexamples
