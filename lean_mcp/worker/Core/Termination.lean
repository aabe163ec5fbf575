import Core.Steps
/-! Skipping the termination check of a failed proof, when an earlier run shows that it finds nothing.

Lean checks termination even after a tactic has failed, and in a long proof that is most of the time
that an edit takes. The check sees only the recursive calls and the hypotheses around them. -/
open Lean Elab Meta Language

namespace Worker

/-- The body of a theorem as elaborated, before its recursion is compiled. -/
structure ProofBody where
  value : Expr
  heartbeats : Nat

/-- Lean's snapshot after the body of a command's one declaration, if it has got that far. -/
partial def bodySnapshot? (task : SnapshotTask DynamicSnapshot) : OptionT BaseIO BodyProcessedSnapshot := do
  let snapshot ← OptionT.mk task.get?
  if let some expanded := snapshot.toTyped? Command.MacroExpandedSnapshot then
    return ← expanded.next.firstM bodySnapshot?
  let some { defs := #[parsed], .. } := snapshot.toTyped? DefsParsedSnapshot | failure
  let header ← OptionT.mk (Option.join <$> parsed.headerProcessedSnap.get?)
  OptionT.mk (Option.join <$> header.bodySnap.get?)

def ProofBody.of (snapshot : BodyProcessedSnapshot) : ProofBody :=
  { value := snapshot.value, heartbeats := snapshot.state.meta.core.passedHeartbeats }

/-- The `termination_by` and `decreasing_by` of a declaration that has the former. -/
def terminationHints? (stx : Syntax) : Option Syntax := do
  let body ← stx.find? isBody
  let hints := if body.isOfKind ``Parser.Command.declValEqns then body[0][1] else body[2]
  guard (hints[0][0].isOfKind ``Parser.Termination.terminationBy)
  return hints

/-- A declaration with its termination hints in the place of its body. -/
def withoutProof (stx : Syntax) : Syntax :=
  Id.run <| stx.replaceM fun part => pure (if isBody part then terminationHints? part else none)

/-- Whether `new` differs from `old` only in proofs that make no call of `self`. Each call that is left
then has the same arguments and hypotheses. With `fewer`, such a proof may replace calls. -/
partial def sameCalls (self : FVarId) (fewer : Bool) (old new : Expr) (xs : Array Expr := #[]) :
    MetaM Bool := do
  if old.equal new then return true
  unless new.containsFVar self do
    return (fewer || !old.containsFVar self) && (← isProof (new.instantiateRev xs))
  let same (a b : Expr) := sameCalls self fewer a b xs
  let under (m n : Name) (s t a b : Expr) :=
    pure (m.eraseMacroScopes == n.eraseMacroScopes && m.hasMacroScopes == n.hasMacroScopes && s.equal t)
      <&&> withLocalDeclD n (t.instantiateRev xs) fun x => sameCalls self fewer a b (xs.push x)
  match old, new with
  | .mdata _ a, .mdata _ b => same a b
  | .proj _ i a, .proj _ j b => pure (i == j) <&&> same a b
  | .lam m s a i, .lam n t b j => pure (i == j) <&&> under m n s t a b
  | .letE m s v a true, .letE n t w b true => same v w <&&> under m n s t a b
  | .letE m s v a false, .letE n t w b false =>
    unless m == n && s.equal t && v.equal w do return false
    withLetDecl n (t.instantiateRev xs) (w.instantiateRev xs) fun x => sameCalls self fewer a b (xs.push x)
  | .app .., .app .. =>
    let (f, g) := (old.getAppFn, new.getAppFn)
    pure (g != .fvar self && old.getAppNumArgs == new.getAppNumArgs)
      <&&> (if g.containsFVar self then same f g else pure (f.equal g))
      <&&> (old.getAppArgs.zip new.getAppArgs).allM fun (a, b) => same a b
  | _, _ => return false

/-- For each parameter, whether some recursive call changes it. Lean treats the others apart. -/
def varyingParameters (self : FVarId) (value : Expr) : MetaM (Array Bool) :=
  lambdaTelescope value fun xs body => do
    let varying ← IO.mkRef (xs.map fun _ => false)
    body.forEach' fun e => do
      if e.isApp && e.getAppFn.isFVarOf self then
        let i := e.getAppNumArgs - 1
        if xs[i]?.any (· != e.appArg!) then varying.modify (·.set! i true)
      return e.hasFVar
    varying.get

/-- Whether the termination check and the kernel would say nothing about the body in `snapshot`, given
that they said nothing about `checked`. Fewer calls give a `decreasing_by` other goals. -/
def terminatesLike (checked : ProofBody) (snapshot : BodyProcessedSnapshot) (hints : Syntax) :
    MetaM Bool := do
  let body := ProofBody.of snapshot
  -- The check gets only the heartbeats that the tactics have left over.
  let { maxHeartbeats, cancelTk?, .. } ← readThe Core.Context
  if maxHeartbeats > 0 && body.heartbeats > checked.heartbeats + maxHeartbeats / 20 then return false
  if body.value.hasMVar || checked.value.hasMVar then return false
  let #[old, new] := ShareCommon.shareCommon' #[checked.value, body.value] | return false
  let used := (collectFVars {} new).fvarIds
  let some goal := snapshot.state.meta.meta.mctx.decls.foldl (init := none) fun found _ decl =>
    found <|> if used.all decl.lctx.contains then some decl else none | return false
  withLCtx goal.lctx goal.localInstances do
    let #[self] ← used.filterM (LocalDecl.isAuxDecl <$> ·.getDecl) | return false
    unless ← sameCalls self hints[1].isNone old new do return false
    unless (← varyingParameters self old) == (← varyingParameters self new) do return false
    -- The kernel checks the new parts, with the theorem itself as a hypothesis.
    let { levelParams, type, value, .. } ← Closure.mkValueTypeClosure (← self.getType) new
      (zetaDelta := true)
    let declaration := .thmDecl { name := `leanMcp.body, levelParams := levelParams.toList, type, value }
    return ((← getEnv).toKernelEnv.addDecl (← getOptions) declaration cancelTk?).toBool

/-- Called as Lean begins the termination check. An abort there makes it add the theorem with `sorry`
for a proof, and report nothing. -/
def skipTermination (checked : ProofBody) (task : SnapshotTask DynamicSnapshot) (hints : Syntax)
    (skipped : IO.Ref Bool) : TermElabM Unit := do
  unless ← MonadLog.hasErrors do return
  let some snapshot ← (bodySnapshot? task).run | return
  let heartbeats ← IO.getNumHeartbeats
  let skip ← tryCatchRuntimeEx (withoutModifyingState (terminatesLike checked snapshot hints))
    fun _ => pure false
  IO.setNumHeartbeats heartbeats
  if skip then
    skipped.set true
    throwAbortCommand

end Worker
