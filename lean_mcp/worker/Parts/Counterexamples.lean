import Core.Parts
import Core.Try
import Counterexamples.Refute
/-! A counterexample to the goal at a place in a proof: a `try` that has an `effort`. -/
open Lean Elab Tactic Meta

namespace Worker.Counterexamples

/-- A general lemma among the hypotheses is beyond a quick proof, so it is assumed, and named. -/
def refutedAttempt (effort : Effort) (before : Environment) : TacticM Attempt := withMainContext do
  let context ← (← getLCtx).getFVars.filterM fun x => return !(← x.fvarId!.getDecl).isImplementationDetail
  let lemmas ← context.filterM fun x => do
    let type ← instantiateMVars (← inferType x)
    return type.isForall && !type.hasFVar && (← isProp type)
  let target ← getMainTarget
  let statement ← instantiateMVars (← mkForallFVars (context.filter (!lemmas.contains ·)) target)
  if statement.hasFVar || (target.isFalse && !lemmas.isEmpty) then return {}
  let (found?, tested) ← withLCtx {} #[] <| SearchM.start effort do
    return (← refute (atLowestUniverse statement), (← get).tested)
  let assumed ← lemmas.mapM (toString <$> ppExpr ·)
  let values := found?.map (", ".intercalate ·.1.toList)
  return { found := json% { values: $values, assumed: $assumed, tested: $tested },
           cites := ← found?.elim (pure #[]) (citedBy ·.2 before) }

builtin_initialize addOperation "refute" fun r => do
  tryTactics r (some (refutedAttempt (← r.get Effort "effort")))

end Worker.Counterexamples
