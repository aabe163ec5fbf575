import Core.Try
import Search
/-! Which lemmas seem to fit the goal at a place, and how to write their use.

This only proposes. An info tree's environment may hold the theorem itself, so each proposal is then
run by `tryTactics`. -/
open Lean Elab Meta

namespace Worker.GoalSearch

/-- Runs `x` on the goal that `tryTactics` would work on. -/
def atGoal (r : Request) (x : MVarId → MetaM Json) : IO Json := do
  let line ← r.get Nat "line"
  let doc ← r.document
  let (start, stop) := (doc.byteAt line, doc.lineEnd line)
  let i := doc.indexAt (max start (stop - 1))
  if i ≥ doc.entries.size then return json% { missing: true }
  let (_, entry, live) ← r.revive doc i stop
  -- The command may have moved since it ran.
  let thenAt (byte : Nat) := byte + live.first - entry.first
  let some (target, isTactic) := findTarget live.stx (thenAt start) (thenAt stop) none
    | return json% { missing: true }
  let visit (context : ContextInfo) (info : Info) (found : Option (IO Json)) := found <|> do
    guard (startOf info.stx == startOf target && stopOf info.stx == stopOf target)
    match info, isTactic with
    | .ofTacticInfo info, true =>
      let goal ← info.goalsBefore.head?
      pure <| { context with mctx := info.mctxBefore }.runMetaM {} (goal.withContext (x goal))
    | .ofTermInfo info, false =>
      let type ← info.expectedType?
      pure <| context.runMetaM info.lctx do x (← mkFreshExprMVar type).mvarId!
    | _, _ => none
  (live.trees.get.foldl (fun found tree => tree.foldInfo visit found) none).getD
    (pure (json% { missing: true }))

def hypotheses : MetaM (Array LocalDecl) := do
  (← getLCtx).decls.toArray.filterMap id |>.filterM fun decl =>
    pure (!decl.isImplementationDetail) <&&> isProp decl.type

/-- The index keys of the lemmas that could fit, and the constants of the goal and its context. -/
def shape (_ : Environment) : Tactic.TacticM Attempt := Tactic.withMainContext do
  let target ← Tactic.getMainTarget
  let generalised (mark : String) : String × String × String → List String
    | (head, left, right) =>
      [(left, right), (left, "*"), ("*", right), ("*", "*")].map fun rest => Index.key mark (head, rest)
  let (head, left, right) := Index.outline target.getForallBody
  let keys ← IO.mkRef <| Std.HashSet.ofList <|
    generalised "⊢" (head, left, right) ++ generalised "⊢" (head, right, left)
  target.forEach fun term => do
    if term.getAppFn.isConst then keys.modify (·.insertMany (generalised "=" (Index.outline term)))
  let context ← (← hypotheses).flatMapM fun decl => (·.getUsedConstants) <$> instantiateMVars decl.type
  return { found := json% { keys: $((← keys.get).toArray), target: $(target.getUsedConstants), context: $context } }

/-- `left` counts the goals that would remain. -/
structure Proposal where
  name : String
  tactic : String
  left : Nat
  deriving ToJson

def attempt (x : MetaM (Option α)) : MetaM (Option α) := withoutModifyingState do
  tryCatchRuntimeEx (withCurrHeartbeats x) fun _ => pure none

def applying (goal : MVarId) (name shown : String) (lemma : MetaM Expr) : MetaM (Option Proposal) :=
  attempt do
    let goals ← withReducible <| goal.apply (← lemma) { newGoals := .nonDependentFirst }
    let needed ← goals.filterM fun goal => do isProp (← goal.getType)
    let left ← needed.filterM fun goal => not <$> withReducible goal.assumptionCore
    let proof := (← instantiateMVars (.mvar goal)).headBeta
    if left.isEmpty && !proof.hasExprMVar then
      let printed := (← withOptions (pp.proofs.set · true) (ppExpr proof)).pretty 100000
      -- A term that names an inaccessible variable cannot be pasted.
      let tactic := if printed.any (fun c => c == '✝' || c == '⋯') then s!"apply {shown} <;> assumption"
        else s!"exact {printed}"
      return some { name, tactic, left := 0 }
    -- Data that the goal does not fix, as in transitivity, makes a lemma fit anything.
    if ← goals.anyM fun goal => pure (!needed.contains goal) <&&> not <$> goal.isAssigned then return none
    -- A lemma that concludes `a ≤ b` fits every inequality, and seldom helps.
    let (_, first, second) := Index.outline (← inferType (← lemma)).getForallBody
    let general := first == "*" && second == "*"
    let rest := if left.length < needed.length then " <;> try assumption" else ""
    return some { name, tactic := s!"apply {shown}{rest}", left := left.length + 2 * general.toNat }

/-- The lemma with a projection such as `Iff.mpr` applied to its conclusion. -/
def through (projection name : Name) : MetaM Expr := do
  let lemma ← mkConstWithFreshMVarLevels name
  forallTelescope (← inferType lemma) fun binders _ => do
    mkLambdaFVars binders (← mkAppM projection #[mkAppN lemma binders])

def propose (goal : MVarId) (text : String) (info : ConstantVal) : MetaM (Option Proposal) := do
  let name := info.name
  let shown := toString (privateToUserName (← unresolveNameGlobalAvoidingLocals name))
  let conclusion := info.type.getForallBody.consumeMData
  let target ← instantiateMVars (← goal.getType)
  let fits (side : Expr) := Index.headOf side == Index.headOf target.getForallBody
  if fits conclusion then
    if let some found ← applying goal text shown (mkConstWithFreshMVarLevels name) then return found
  let some (left, right) := conclusion.iff? <|> conclusion.eq?.map (·.2) | return none
  let turned := if conclusion.isEq then [(``Eq.symm, conclusion)] else [(``Iff.mpr, left), (``Iff.mp, right)]
  for (projection, side) in turned do
    unless fits side do continue
    let found ← applying goal text shown (through projection name)
    if let some found := found.filter (·.tactic.startsWith "exact") then return found
  [(left, false), (right, true)].findSomeM? fun (side, backwards) => attempt do
    -- A side that is a variable would rewrite anything.
    unless side.getAppFn.isConst do return none
    let result ← goal.rewrite target (← mkConstWithFreshMVarLevels name) backwards
    if (← instantiateMVars result.eNew).hasExprMVar && !target.hasExprMVar then return none
    let sides ← result.mvarIds.filterM fun goal => not <$> withReducible goal.assumptionCore
    let rest := if sides.length < result.mvarIds.length then " <;> try assumption" else ""
    let grows : Bool := result.eNew.approxDepth > target.approxDepth
    return some { name := text, tactic := s!"rw [{if backwards then "← " else ""}{shown}]{rest}",
                  left := 1 + sides.length + backwards.toNat + grows.toNat }

def proposals (r : Request) : IO Json := do
  let names ← r.get (Array String) "names"
  atGoal r fun goal => do
    let timeIsUp ← Search.timer r
    let mut found := #[]
    for text in names do
      r.job.check
      let some info := (Search.decode text).bind (Search.constant? r (← getEnv)) | continue
      found := found ++ (← propose goal text info).toArray
      if ← timeIsUp then return json% { found: $found, cut: true }
    return json% { found: $found }

builtin_initialize
  addOperation "goalShape" (tryTactics · (some shape))
  addOperation "proposals" proposals

end Worker.GoalSearch
