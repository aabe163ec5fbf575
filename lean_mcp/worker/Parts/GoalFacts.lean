import Core.Parts
import GoalFacts.Premises
/-! What a goal is made of, for automation to choose its tactics by. `engine/operations/goal_facts.py`
says what each field means. -/
open Lean Elab Tactic Meta

namespace Worker.GoalFacts

def isOwn (roots : Array Name) (env : Environment) (name : Name) : Bool :=
  (env.getModuleIdxFor? name).all fun i => roots.contains env.header.moduleNames[i.toNat]!.getRoot

/-- The definitions and inductive predicates among `names`, then the project's own that those use. -/
def definitions (own : Name → Bool) (names : Array Name) : MetaM (Array Json) := do
  let mut (todo, found) := (names.map (·, 0), #[])
  for i in [0:300] do
    let some (name, depth) := todo[i]? | break
    let some info := (← getEnv).find? name | continue
    let plumbing := (privateToUserName name).isInternalDetail || (← isInstance name) || (← isMatcher name)
      || (← getProjectionFnInfo? name).any (!·.fromClass)
    if isAuxRecursor (← getEnv) name || isNoConfusion (← getEnv) name then continue
    let result := info.type.getForallBody
    let predicate := info matches .inductInfo _ && result.isProp
    unless info matches .defnInfo _ && (result.isProp || !result.isSort) || predicate do continue
    let value := info.value?.getD (mkConst name)
    -- A structure of functions names far more of them than any one goal needs.
    let bundle ← pure (!plumbing && !info.type.isForall) <&&> isConstructorApp value
    unless plumbing do found := found.push (json% {
      name: $(← writtenName name), full: $(toString (privateToUserName name)), own: $(own name), depth: $depth,
      recursive: $(← isRecursiveDefinition name), predicate: $predicate, bundle: $bundle,
      method: $(← isProjectionFn name) })
    for used in if own name && !bundle then value.getUsedConstants else #[] do
      if own used && todo.all (·.1 != used) then todo := todo.push (used, if plumbing then depth else depth + 1)
  return found

/-- The target with a variable `acc` in the place of an argument of `call`, in pieces. -/
def accumulator (target call : Expr) (i : Nat) : MetaM Json := do
  let initial := call.getAppArgs[i]!
  withLocalDeclD ((← getLCtx).getUnusedName `acc) (← inferType initial) fun acc => do
    let general := mkAppN call.getAppFn (call.getAppArgs.set! i acc)
    let put (new e : Expr) : MetaM (Option String) := do
      let e := e.replace fun part => if part == call then new else none
      if ← isTypeCorrect e then written e else return none
    let sides := (target.iff? <|> target.eq?.map (·.2)).bind fun (a, b) =>
      if !call.occurs b then some (a, b) else if !call.occurs a then some (b, a) else none
    return json% {
      name: $(← written acc), type: $(← written (← inferType acc)), initial: $(← written initial),
      call: $(← written general), claim: $(← put general target), claimAlone: $(← put acc target),
      side: $(← sides.bindM (put general ·.1)), sideAlone: $(← sides.bindM (put acc ·.1)),
      other: $(← sides.bindM (written ·.2)) }

def calls (own : Name → Bool) (target : Expr) (terms : Array Expr) : MetaM (Array Json) :=
  terms.filterMapM fun call => do
    let some name := call.getAppFn.constName? | return none
    let recursive ← isRecursiveDefinition name
    if call.hasLooseBVars || !(recursive || own name) || (← isProjectionFn name) then return none
    unless (← getConstInfo name) matches .defnInfo _ && !(← whnfR (← inferType call)).isForall do return none
    let some text ← written call | return none
    let explicit := (call.getAppArgs.zip (← getFunInfoNArgs call.getAppFn call.getAppNumArgs).paramInfo).zipIdx
      |>.filterMap fun ((argument, info), i) => if info.isExplicit && !info.isProp then some (argument, i) else none
    let major := (← getStructuralRecArgPos? name).bind (call.getAppArgs[·]?)
    let constant := explicit.filter fun (a, _) => some a != major && !a.isLambda && !a.isFVar && !a.isSort
    let inTarget := call.occurs target
    return json% {
      function: $(← writtenName name), text: $text, own: $(own name), recursive: $recursive, inTarget: $inTarget,
      general: $(explicit.all (·.1.isFVar)), major: $(← (major.filter (·.isFVar)).bindM written),
      accumulators: $(← (if recursive && inTarget then constant.take 2 else #[]).mapM (accumulator target call ·.2)) }

/-- A term as a polynomial's tree. What is no sum, product or power is an atom. -/
partial def numberTerm (e : Expr) : OptionT MetaM Json := do
  let node (op : String) (parts : List Expr) (number := 0) : OptionT MetaM Json :=
    return json% { op: $op, parts: $(← parts.mapM numberTerm), number: $number }
  if let some n := e.nat? <|> e.rawNatLit? then return json% { number: $n }
  let small := (e.getAppArgs.back?.bind (·.nat?)).filter (· > 0)
  match e.getAppFn.constName?, e.getAppArgs, small with
  | ``HAdd.hAdd, #[_, _, _, _, a, b], _ => node "+" [a, b]
  | ``HSub.hSub, #[_, _, _, _, a, b], _ => node "-" [a, b]
  | ``HMul.hMul, #[_, _, _, _, a, b], _ => node "*" [a, b]
  | ``Neg.neg, #[_, _, a], _ => node "-" [mkRawNatLit 0, a]
  | ``HDiv.hDiv, #[_, _, _, _, a, _], some n => node "/" [a] n
  | ``HPow.hPow, #[_, _, _, _, a, _], some n => guard (n ≤ 8); node "^" [a] n
  | _, _, _ =>
    let text ← OptionT.mk (written e)
    return json% { atom: $(if e.isFVar then text else s!"({text})") }

def comparison (claim : Expr) : MetaM (Option Json) := OptionT.run do
  let (type, larger, smaller) ← match claim.getAppFn.constName?, claim.getAppArgs with
    | ``LE.le, #[t, _, a, b] | ``LT.lt, #[t, _, a, b] | ``GE.ge, #[t, _, b, a] | ``GT.gt, #[t, _, b, a]
    | ``Eq, #[t, a, b] => pure (t, b, a)
    | _, _ => failure
  guard ([`Real, ``Rat, ``Int].any type.isConstOf)
  return json% { margin: { op: "-", parts: [$(← numberTerm larger), $(← numberTerm smaller)] }, equal: $(claim.isEq) }

/-- The names of what a claim holds, through `∧` and `∃`. Those of proofs are empty. -/
partial def components (claim : Expr) : List String :=
  if let some (_, rest) := claim.and? then "" :: components rest
  else if let some (_, .lam name _ rest _) := claim.app2? ``Exists then toString name.eraseMacroScopes :: components rest
  else [""]

def describe (own : Name → Bool) (target : Expr) (all : Array LocalDecl) (decl : LocalDecl) : MetaM Json := do
  let type ← instantiateMVars decl.type
  let body ← whnfR type
  let data? := body.getAppFn.constName?.bind (isInductiveCore? (← getEnv))
  let needs ← all.filterM fun other => localDeclDependsOn decl other.fvarId
  let domain ← if type.isForall then headOf type.bindingDomain! else pure .anonymous
  let defined := type.getForallBody.eq?.any fun (_, left, _) => type.isForall && left.getAppFn.isFVar
  return json% {
    name: $(toString decl.userName), proof: $(← isProp type), head: $(← headOf type),
    value: $(!type.getForallBody.isSort && !body.isForall && !(← isClass? type).isSome && !decl.isLet),
    constructors: $(data?.elim 0 (·.ctors.length)), recursive: $(data?.any (·.isRec)), own: $(data?.any (own ·.name)),
    inTarget: $(target.containsFVar decl.fvarId), needs: $(needs.map (toString ·.userName)),
    binders: $(type.getNumHeadForalls), domain: $domain, defines: $defined, components: $(components type),
    comparison: $(← comparison type) }

/-- Gives the variables that no tactic could name a name each, as `rename_i` would. -/
def nameLocals : TacticM (Array String) := withMainContext do
  let mut (context, names, seen) := (← getLCtx, #[], ({} : NameSet))
  for decl in (← locals).reverse do
    if decl.userName.hasMacroScopes || seen.contains decl.userName then
      let base := decl.userName.eraseMacroScopes
      let base := if !(← isProp decl.type) then base else if (toString base).endsWith "ih" then `ih else `h
      let name := if (← isClass? decl.type).isSome then `_ else context.getUnusedName base
      if name != `_ then context := context.setUserName decl.fvarId name
      names := names.push (toString name)
    seen := seen.insert decl.userName
  replaceMainGoal [(← mkFreshExprMVarAt context (← getLocalInstances) (← getMainTarget)).mvarId!]
  return names.popWhile (· == "_") |>.reverse

/-- Introduces the target's binders, also those behind a predicate that the project defines. -/
partial def introduce (own : Name → Bool) : TacticM (Array String) := withMainContext do
  let target := (← instantiateMVars (← getMainTarget)).cleanupAnnotations
  let defined := target.getAppFn.constName?.filter own
  let target ← if ← defined.elim (pure false) (not <$> isRecursiveDefinition ·) then
    pure ((← unfoldDefinition? target).getD target) else pure target
  let .forallE name type _ _ := target | return #[]
  let name := (← getLCtx).getUnusedName (if name.hasMacroScopes && (← isProp type) then `h else name.eraseMacroScopes)
  liftMetaTactic1 fun goal => return some (← (← goal.replaceTargetDefEq target).intro name).2
  return #[toString name] ++ (← introduce own)

def facts (r : Request) (before : Environment) : TacticM Attempt := do
  let own := isOwn ((← r.get (Array Name) "roots").push before.mainModule.getRoot) (← getEnv)
  let renamed ← nameLocals
  let introduced ← introduce own
  reading fun target terms => do
    let all ← locals
    let closed := terms.filter (!·.hasLooseBVars)
    let operands (names : List Name) (i : Nat) := (closed.filter fun e =>
      e.getAppNumArgs > i && e.getAppFn.constName?.any names.contains).map (·.getRevArg! i)
    let shown (terms : Array Expr) := return (← (terms.take 12).filterMapM written).toList.eraseDups
    let carrier ← target.getAppArgs[0]?.filterM isType
    let candidates ← carrier.elim (pure #[]) fun type => (all.map (·.toExpr) ++ closed).filterM fun e =>
      pure (target.isAppOf ``Exists) <&&> do withReducible (isDefEq (← inferType e) type)
    return json% {
      comparison: $(← comparison target), renamed: $renamed, introduced: $introduced, proposition: $(← isProp target),
      head: $(target.getAppFn.constName?.getD .anonymous), carrier: $(← carrier.elim (pure .anonymous) headOf),
      target: $(heads (← applications #[target])), constants: $(heads terms),
      definitions: $(← definitions own (heads terms)), calls: $(← calls own target terms),
      locals: $(← all.mapM (describe own target all)), witnesses: $(← shown candidates),
      branches: $(← terms.anyM fun e => pure (e.isIte || e.isDIte || e.isAppOf ``cond) <||> isMatcherApp e),
      numerals: $((terms.filterMap (·.nat?)).toList.eraseDups),
      denominators: $(← shown ((operands [``HDiv.hDiv, ``Inv.inv] 0).filter (·.hasFVar))),
      moduli: $((operands [``HMod.hMod] 0 ++ operands [``Dvd.dvd] 1 ++ operands [`Nat.ModEq, `Int.ModEq] 2).filterMap (·.nat?)) }

builtin_initialize
  addOperation "goalFacts" fun r => tryTactics r (some (facts r))
  addOperation "premises" fun r => tryTactics r (some (premises r))

end Worker.GoalFacts
