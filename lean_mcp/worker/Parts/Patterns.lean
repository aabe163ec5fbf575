import Search
/-! Loogle's query language: comma-separated filters, all of which a declaration must pass.

Python picks the candidates, by the constants and name parts that `parse` reports, and orders them.
`matching` then tests the patterns on them until enough have passed. -/
open Lean Elab Meta

namespace Worker.Patterns

inductive Filter where
  | constant (name : Name)
  | text (part : String)
  | pattern (pattern : AbstractMVarsResult) (conclusion : Bool) (constants : Array Name)

/-- Each filter's term, and whether a turnstile stands before it. -/
def split (env : Environment) (text : String) : Except String (Array (Syntax × Bool)) := do
  let input := Parser.mkInputContext text "<query>"
  let run (parser : Parser.ParserFn) (byte : Nat) :=
    (Parser.andthenFn Parser.whitespace parser).run input { env, options := {} }
      (Parser.getTokenTable env) { cache := Parser.initCacheForInput text, pos := ⟨byte⟩ }
  let rest (byte : Nat) := slice text byte text.utf8ByteSize
  let mut filters := #[]
  let mut byte := 0
  repeat
    byte := (run (fun _ state => state) byte).pos.byteIdx
    let turnstile := ["⊢", "|-"].find? ((rest byte).startsWith ·)
    let result := run (Parser.termParser 0).fn (byte + turnstile.elim 0 (·.utf8ByteSize))
    if let some (_, _, error) := result.allErrors[0]? then throw (toString error)
    filters := filters.push (result.stxStack.back, turnstile.isSome)
    byte := result.pos.byteIdx
    if (rest byte).isEmpty then break
    unless (rest byte).startsWith "," do throw s!"expected a comma before `{rest byte}`"
    byte := byte + 1
  return filters

def elaborate (stx : Syntax) (conclusion : Bool) : TermElabM Filter := do
  unless conclusion do
    if let some part := stx.isStrLit? then
      if part == "" || part == "." then throwError "Every name holds \"{part}\""
      return .text part
    if stx.isIdent then return .constant (← realizeGlobalConstNoOverload stx)
    if stx.isOfKind ``Parser.Term.hole then throwError "A lone `_` matches everything"
  let term ← Term.elabTerm stx none
  -- Postponing keeps default instances out, so `0` is not yet a `Nat`.
  Term.synthesizeSyntheticMVars (postpone := .yes) (ignoreStuckTC := true)
  if conclusion then
    unless ← isDefEq (← inferType term) (.sort (← mkFreshLevelMVar)) do
      throwError "What follows `⊢` must be a proposition or a type"
  let term ← instantiateMVars term
  return .pattern (← abstractMVars term) conclusion term.getUsedConstants

def filters (text : String) : MetaM (Array Filter) := do
  (← ofExcept (split (← getEnv) text)).mapM fun (stx, conclusion) =>
    -- A `?a` belongs to one filter.
    withoutModifyingMCtx <| Term.TermElabM.run' (elaborate stx conclusion)
      { ignoreTCFailures := true, errToSorry := false }

/-- Gives each of the pattern's hypotheses the first binder that fits and is still free. -/
def hypothesesFit (wanted binders : Array Expr) : MetaM Bool := do
  let mut free := binders
  for hypothesis in wanted do
    let type ← inferType hypothesis
    let some i ← (Array.range free.size).findM? fun i => do isDefEq type (← inferType free[i]!)
      | return false
    free := free.eraseIdx! i
  return true

/-- The head of what an opened pattern concludes, unless that is a hole. -/
def headOf (pattern : AbstractMVarsResult) : MetaM (Option HeadIndex) := withoutModifyingMCtx do
  let (_, _, conclusion) ← forallMetaTelescope (← openAbstractMVarsResult pattern).2.2
  return if conclusion.getAppFn.isMVar then none else conclusion.toHeadIndex

def fits (pattern : AbstractMVarsResult) (head : Option HeadIndex) (term : Expr) : MetaM Bool := do
  let body := term.getForallBody
  if head.any fun head => body.getAppFn.isBVar || body.toHeadIndex != head then return false
  forallTelescope term fun binders body => withNewMCtxDepth do
    let (wanted, _, conclusion) ← forallMetaTelescope (← openAbstractMVarsResult pattern).2.2
    isDefEq conclusion body <&&> hypothesesFit wanted binders

def fitsInside (pattern : AbstractMVarsResult) (head : Option HeadIndex) (type : Expr) :
    MetaM Bool := do
  let found ← IO.mkRef false
  forEachExpr' type fun term => do
    unless ← found.get do found.set (← fits pattern head term)
    return !(← found.get)
  found.get

/-- Runs `x` where the query is read: after a document's last command, or for a built file with
the namespaces open that it opens anywhere. -/
def inQueryScope (r : Request) (x : MetaM α) : IO α := do
  if (r.get? (Array String) "opens").isSome then
    let opened := (Search.namespaces r).toList.tail
    return ← inScope (Command.mkState r.env {} r.options) do
      opened.forM activateScoped
      withTheReader Core.Context ({ · with openDecls := opened.map (.simple · []) }) x
  let doc ← r.document
  inScope ((← r.prepare doc doc.entries.size { searches := true }).stage doc.entries.size).state x

def parse (r : Request) : IO Json := do
  let text ← r.get String "query"
  inQueryScope r do
    try
      let mut constants := #[]
      let mut texts := #[]
      for filter in ← filters text do
        match filter with
        | .constant name => constants := constants.push name
        | .text part => texts := texts.push part
        | .pattern _ _ used => constants := constants ++ used
      return json% { constants: $(constants.map privateToUserName), texts: $texts }
    catch error =>
      return json% { error: $(← error.toMessageData.toString),
                     unknown: $(error.toMessageData.hasTag (· == unknownIdentifierMessageTag)) }

def matching (r : Request) : IO Json := do
  let text ← r.get String "query"
  let names ← r.get (Array String) "names"
  let limit ← r.get Nat "limit"
  inQueryScope r do
    let timeIsUp ← Search.timer r
    let tests ← (← filters text).filterMapM fun
      | .pattern pattern conclusion _ => do
        return some ((if conclusion then fits else fitsInside) pattern (← headOf pattern))
      | _ => pure none
    let mut found := #[]
    for text in names do
      if found.size ≥ limit then break
      r.job.check
      let some info := (Search.decode text).bind (Search.constant? r (← getEnv)) | continue
      -- A declaration on which unification gives up is not a match.
      let passes := withCurrHeartbeats <| withReducible <| tests.allM (· info.type)
      if ← tryCatchRuntimeEx passes fun _ => pure false then found := found.push text
      if ← timeIsUp then return json% { found: $found, cut: true }
    return json% { found: $found }

builtin_initialize
  addOperation "parsePattern" parse
  addOperation "matchPattern" matching

end Worker.Patterns
