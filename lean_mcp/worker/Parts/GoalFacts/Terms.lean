import Core.Try
/-! Reading a goal's terms, and writing them so that a tactic can hold them. -/
open Lean Elab Meta

namespace Worker.GoalFacts

/-- One line that should elaborate to the term again. -/
def written (e : Expr) : MetaM (Option String) := do
  let options (o : Options) := [`pp.funBinderTypes, `pp.coercions.types].foldl (·.setBool · true) o
  let text := (← withOptions options (ppExpr e)).pretty 100000
  return if text.length > 400 || text.any (fun c => c == '✝' || c == '⋯' || c == '\n') then none else text

def writtenName (name : Name) : MetaM String :=
  return toString (privateToUserName (← unresolveNameGlobalAvoidingLocals name))

def locals : MetaM (Array LocalDecl) :=
  return (← getLCtx).decls.toArray.filterMap id |>.filter (!·.isImplementationDetail)

/-- The name of a type's head, with abbreviations unfolded. -/
def headOf (type : Expr) : MetaM Name := return (← whnfR type).getAppFn.constName?.getD .anonymous

/-- The applications in these terms, the outer ones first, apart from those in proofs and instances.
Under a binder, they have loose variables. -/
partial def applications (terms : Array Expr) : MetaM (Array Expr) := do
  let rec visit (e : Expr) : StateRefT (Array Expr × ExprSet) MetaM Unit := do
    if (← get).2.contains e || (← get).1.size > 2000 then return
    modify fun (found, seen) => (found, seen.insert e)
    match e with
    | .forallE _ a b _ | .lam _ a b _ => visit a; visit b
    | .letE _ _ a b _ => visit a; visit b
    | .mdata _ a | .proj _ _ a => visit a
    | .app .. | .const .. =>
      let head := e.getAppFn
      if let .const name _ := head then
        if (← isInstance name) || wasOriginallyTheorem (← getEnv) name then return
      else visit head
      modify fun (found, seen) => (found.push e, seen)
      e.getAppArgs.forM visit
    | _ => pure ()
  return (← (terms.forM visit).run (#[], {})).2.1

/-- Answers with what `read` makes of the target, and of the applications in it and the hypotheses. -/
def reading (read : Expr → Array Expr → MetaM Json) : Tactic.TacticM Attempt := Tactic.withMainContext do
  let target := (← Tactic.getMainTarget).cleanupAnnotations
  let claims ← (← (← locals).filterM (isProp ·.type)).mapM (instantiateMVars ·.type)
  return { found := ← read target (← applications (#[target] ++ claims)) }

def heads (applications : Array Expr) : Array Name :=
  (applications.filterMap (·.getAppFn.constName?)).toList.eraseDups.toArray

/-- The constants of a statement that say what it is about. -/
def topics (env : Environment) (type : Expr) : Array Name :=
  type.getUsedConstants.filter fun name =>
    !isInstanceCore env name && !isClass env name && !wasOriginallyTheorem env name

end Worker.GoalFacts
