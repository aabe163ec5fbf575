import Core.Parts
import Core.Place
import Core.Session
/-! The tactics written in a declaration, with their goals and the constants that they name. -/
open Lean Elab

namespace Worker.Traces

def premiseAt (context : ContextInfo) (name : Name) : IO (Option Json) :=
  context.runMetaM {} do
    let some ranges ← findDeclarationRanges? name | return none
    let env ← getEnv
    let { pos, endPos, .. } := ranges.selectionRange
    return some <| json% {
      name: $(toString (privateToUserName name)),
      module: $((env.getModuleIdxFor? name).bind (env.header.moduleNames[·.toNat]?)),
      start: $(#[pos.line, pos.column + 1]), stop: $(#[endPos.line, endPos.column + 1]) }

/-- For the command at the request's `byte`. A tactic that ran on several goals comes once for each. -/
def traceTactics (r : Request) : IO Json := do
  let doc ← r.document
  let (_, entry, live) ← r.revive doc (doc.indexAt (← r.get Nat "byte"))
  let place (stx : Syntax) := (stx.getKind, startOf stx, stopOf stx)
  let span (stx : Syntax) := #[startOf stx, stopOf stx].map (·.getD 0 + entry.first - live.first)
  let written := Std.HashSet.ofArray ((tacticsIn live.stx).map place)
  let mut tactics := #[]
  let mut premises := #[]
  for (context, info) in infosOf live.trees.get (·.stx.getPos? (canonicalOnly := true) |>.isSome) do
    match info with
    | .ofTacticInfo info =>
      unless written.contains (place info.stx) do continue
      tactics := tactics.push <| json% {
        span: $(span info.stx), before: $(← showGoals context info.mctxBefore info.goalsBefore),
        after: $(← showGoals context info.mctxAfter info.goalsAfter) }
    | .ofTermInfo info =>
      let some name := info.expr.consumeMData.getAppFn.constName? | continue
      unless info.stx.isIdent && !info.isBinder do continue
      if let some premise ← premiseAt context name then
        premises := premises.push (premise.setObjVal! "span" (toJson (span info.stx)))
    | _ => pure ()
  return json% { first: $(entry.first), tactics: $tactics, premises: $premises }

builtin_initialize addOperation "trace" traceTactics

end Worker.Traces
