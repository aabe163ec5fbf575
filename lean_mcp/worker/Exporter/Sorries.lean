import Exporter.Origins
import Exporter.Role
/-! Where each `sorry` of a problem is, what it could use, and whether a declaration rests on it. -/
open Lean Elab Meta

namespace Worker.Export

/-- Tells a hypothesis from the others, both beside a `sorry` and in a submitted signature. -/
def binderKey (binder : LocalDecl) : MetaM String := do
  let type ← instantiateMVars binder.type
  let locals ← (collectFVars {} type).fvarIds.mapM (·.getUserName)
  let names := (#[binder.userName] ++ locals ++ type.getUsedConstants).map (·.eraseMacroScopes)
  return toString (hash names)

def binderKeys (type : Expr) : MetaM (Array String) :=
  forallTelescope type fun xs _ => xs.mapM fun x => do binderKey (← x.fvarId!.getDecl)

/-- Each hypothesis with its key, and with its name unless only `rename_i` can reach it. -/
def hypotheses : MetaM (Array (String × Option String)) := do
  let context ← getLCtx
  context.foldlM (init := #[]) fun all binder => do
    if binder.isImplementationDetail then return all
    let name := binder.userName
    let visible := !name.hasMacroScopes && (context.findFromUserName? name).any (·.index == binder.index)
    return all.push (← binderKey binder, if visible then some name.toString else none)

/-- Each `sorry` that was elaborated, by whatever tactic or macro. -/
def elaboratedSorries (trees : PersistentArray InfoTree) : Array (ContextInfo × TermInfo) :=
  (infosOf trees (·.stx.isOfKind ``Parser.Term.sorry)).filterMap fun
    | (context, .ofTermInfo info) => some (context, info)
    | _ => none

def withoutUnusedFacts (proof : Expr) : CoreM Expr :=
  Core.transform proof (post := fun e =>
    let body? := match e with
      | .letE _ _ _ body _ | .app (.lam _ _ body _) _ => some body
      | .app _ (.lam _ _ body _) => if e.isAppOfArity `letFun 4 then some body else none
      | _ => none
    return .done ((body?.filter (!·.hasLooseBVar 0)).elim e (·.lowerLooseBVars 1 1)))

/-- The places of the sorries that a term with blanks rests on. A submission replaces a blank as a
whole, so it would never have to prove a fact in there that the rest does not use. -/
def neededSorries (e : Expr) : CoreM (Array Position) := do
  let found ← IO.mkRef #[]
  let pruned ← Core.transform e (pre := fun
    | .mdata _ proof => .done <$> withoutUnusedFacts proof
    | _ => pure .continue)
  pruned.forEach fun part => do
    if let some place := (isLabeledSorry? part).bind (·.module?) then
      found.modify (·.push place.range.pos)
  found.get

/-- The lines of a command's sorries and claims that no declaration would hold a submission to.
An unused fact is excused by a later `sorry`, whose proof may be meant to use it. -/
def untracked (file : File) (needed : Array Position) (declares : Bool) (step : Ran) :
    Array (Nat × String) :=
  let map := file.input.fileMap
  let place (stx : Syntax) := map.toPosition ⟨(startOf stx).getD 0⟩
  let (stx, stop) := (step.stx, map.toPosition ⟨(stopOf step.stx).getD 0⟩)
  let sorries := if !declares then (nodesOf stx).filter isSorry else #[]
  let sorries := sorries ++ (elaboratedSorries step.trees).map (·.2.stx)
  let excused (at_ : Position) := needed.any fun other =>
    other == at_ || declares && at_.lt other && other.lt stop && (place stx).lt at_
  let wanted := (parts stx).getLast!.getArgs.any (·.getAtomVal.endsWith "_wanted")
    || (stx.find? (·.isOfKind ``guardMsgsCmd)).any fun c => (c.find? (·.getAtomVal == "#guard")).isSome
  let cut := stx.isOfKind ``Parser.Command.exit &&
    stx.getTrailingTailPos?.any (·.byteIdx < map.source.utf8ByteSize)
  ((sorries.map place).filter (!excused ·)).map (·.line, if declares then "unused" else "outside")
    ++ (if wanted then #[((place stx).line, "wanted")] else #[])
    ++ (if cut then #[((place stx).line, "exit")] else #[])

/-- The written sorries whose proofs could add to a signature, by using a section's variable or, in
a `where`, a hypothesis of the parent. A theorem's signature does not depend on its proof. -/
def sites (step : Ran) (owner : Name → Option Nat) (written : Name → Bool) : IO (Array Json) :=
  (elaboratedSorries step.trees).filterMapM fun (context, info) => OptionT.run do
    let parent ← OptionT.mk (pure context.parentDecl?)
    guard !(roleOf step.stx == .theorem && written parent)
    let item ← OptionT.mk (pure (owner parent))
    let node ← OptionT.mk <| pure <| step.stx.find? fun n => isSorry n && startOf n == startOf info.stx
    let around ← (context.runMetaM info.lctx hypotheses : IO _)
    guard !around.isEmpty
    return json% {
      item: $item, start: $(startOf node), stop: $(stopOf node),
      tactic: $(!node.isOfKind ``Parser.Term.sorry),
      hypotheses: $around }

end Worker.Export
