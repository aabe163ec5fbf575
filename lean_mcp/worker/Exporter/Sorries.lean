import Exporter.Origins
import Common.Role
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

def sorryPlaces (e : Expr) : CoreM (Array Position) := do
  let found ← IO.mkRef #[]
  e.forEach fun part => do
    if let some place := (isLabeledSorry? part).bind (·.module?) then
      found.modify (·.push place.range.pos)
  found.get

/-- A fact counts as used if a later `sorry` is in its scope, whose proof may be meant to use it. -/
def withoutUnusedFacts (proof : Expr) : CoreM Expr :=
  Core.transform proof (post := fun e => do
    let parts := match e with
      | .letE _ _ fact body _ | .app (.lam _ _ body _) fact => some (fact, body)
      | .app (.app _ fact) (.lam _ _ body _) =>
        if e.isAppOfArity `letFun 4 then some (fact, body) else none
      | _ => none
    let some (fact, body) := parts | return .done e
    if body.hasLooseBVar 0 then return .done e
    if fact.hasSorry then
      let later ← sorryPlaces body
      if (← sorryPlaces fact).any fun place => later.any place.lt then return .done e
    return .done (body.lowerLooseBVars 1 1))

/-- The places of the sorries that a term with blanks rests on. A submission replaces a blank as a
whole, so it would never have to prove a fact in there that the rest does not use. -/
def neededSorries (e : Expr) : CoreM (Array Position) := do
  sorryPlaces <| ← Core.transform e (pre := fun
    | .mdata _ proof => .done <$> withoutUnusedFacts proof
    | _ => pure .continue)

/-- The lines of a command's sorries and claims that no declaration would hold a submission to.
Of the sorries that are `present` in a term, only the `needed` ones are held. A tactic such as
`obtain` leaves an unused fact out of the term. That one is excused by a later `sorry` of the same
tactic block that has a new hypothesis. -/
def untracked (file : File) (present needed : Array Position) (declares : Bool) (step : Ran) :
    Array (Nat × String) :=
  let map := file.input.fileMap
  let place (stx : Syntax) := map.toPosition ⟨(startOf stx).getD 0⟩
  let stx := step.stx
  let elaborated := (elaboratedSorries step.trees).map (·.2)
  let sorries := (if !declares then (nodesOf stx).filter isSorry else #[]) ++ elaborated.map (·.stx)
  let inScope (fact later : TermInfo) := (place fact.stx).lt (place later.stx) &&
    later.lctx.any (!fact.lctx.contains ·.fvarId) && Option.isSome (stx.find? fun block =>
      block.isOfKind ``Parser.Term.byTactic && (place block).lt (place fact.stx) &&
        (startOf later.stx).getD 0 < (stopOf block).getD 0)
  let excused (at_ : Position) := needed.contains at_ || declares && !present.contains at_ &&
    elaborated.any fun fact => place fact.stx == at_ &&
      elaborated.any fun later => needed.contains (place later.stx) && inScope fact later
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
