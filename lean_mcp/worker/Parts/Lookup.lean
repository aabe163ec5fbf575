import Lookup.Context
/-! Describing a constant, or the thing at a position. -/
open Lean Elab Meta

namespace Worker.Lookup

def describeConstant (r : Request) (doc : Document) (name : Name) : MetaM Json := do
  let env ← getEnv
  let module? := Search.moduleOf? r env name
  let owner? := if module?.isSome then none else doc.entries.find? (·.result.names.contains name)
  let lines ← linesOf doc owner? name
  let axioms ← if r.get? String "show" != some "axioms" then pure .null else
    showAxioms <$> doc.axioms r doc.entries.size #[name]
  let parts ← if isStructure env name then pure (getStructureFields env name |>.map (name ++ ·))
    else pure (if let .inductInfo type := ← getConstInfo name then type.ctors.toArray else #[])
  let signature (name : Name) : MetaM String := return (← PrettyPrinter.ppSignature name).fmt.pretty 100000
  -- A theorem that Lean gave up on leaves a placeholder, which cannot be printed.
  let own ← try signature name catch cause =>
    if (← getConstInfo name).type.hasSyntheticSorry then throwError (brokenStatement name) else throw cause
  return json% {
    name: $(toString name), signature: $own, module: $module?, lines: $lines,
    doc: $(← findDocString? env name), axioms: $axioms,
    replacement: $(Linter.getDeprecatedNewName env name),
    parts: $(← (parts.filter env.contains).mapM signature) }

/-- The constants that a name could mean at the end of the document, or at the request's line. -/
def lookupName (r : Request) (doc : Document) (name : Name) : IO (Array Json) := do
  -- Text that is no name reads as the empty name, which is a suffix of every other.
  if name.isAnonymous then return #[]
  let i := (r.get? Nat "line").elim doc.entries.size fun line => doc.indexAt (doc.byteAt line) + 1
  let doc ← r.prepare doc i { words := {lastWord name} }
  inScope (doc.stage i).state do
    let resolved := (← resolveGlobalName name).filter (·.2.isEmpty) |>.map (·.1) |>.toArray
      |>.filter (!Search.deleted r (doc.stage i).state.env ·)
    -- Reserved names, such as `f.eq_def`, exist once they are asked for.
    for name in resolved do unless (← getEnv).contains name do executeReservedNameAction name
    let own := (doc.take i).entries.flatMap (·.result.names) |>.filter (name.isSuffixOf ·)
    (if resolved.isEmpty then own.toList.eraseDups.toArray else resolved).mapM (describeConstant r doc)

/-- The constants that a name could mean anywhere in a built file, which is not elaborated. -/
def lookupBuilt (r : Request) : IO Json := do
  let name := (← r.get String "name").toName.replacePrefix rootNamespace .anonymous
  if name.isAnonymous then return json% { found: [] }
  let doc : Document := { input := r.input, opening := ← r.open r.input }
  let env := r.env
  let visible := (Search.visibleModules env).insert env.mainModule
  let within (space : Name) : List Name :=
    let full := space ++ name
    let hidden := name.isAtomic && !space.isAnonymous
    let declared := [mkPrivateName env full, full].filter fun full =>
      (env.contains full || isReservedName env full) && !(hidden && isProtected env full)
    (declared ++ getAliases env full hidden).filter fun found =>
      (Search.moduleOf? r env found <|> Search.moduleOf? r env found.getPrefix).all visible.contains
  let exact := if name.isAtomic then [] else within .anonymous
  let resolved := if exact.isEmpty then (Search.namespaces r).toList.flatMap within else exact
  let own := (env.getModuleIdx? env.mainModule).elim #[] (env.header.moduleData[·.toNat]!.constNames)
  let found := if resolved.isEmpty then own.filter name.isSuffixOf else resolved.eraseDups.toArray
  inScope doc.opening.state do
    for name in found do unless env.contains name do executeReservedNameAction name
    return json% { found: $(← found.mapM (describeConstant r doc)) }

def lookupPosition (r : Request) (doc : Document) (byte : Nat) : IO (Array Json) := do
  let (doc, entry, live) ← r.revive doc (doc.indexAt byte) byte
  let found? : Option InfoWithCtx := live.trees.get.toList.findSome? fun (tree : InfoTree) =>
    Id.run (tree.hoverableInfoAtM? ⟨byte + live.first - entry.first⟩ (includeStop := true))
  let some { ctx, info, .. } := found? | return #[]
  ctx.runMetaM info.lctx do
    let term? : Option Expr ← match info with
      | .ofTermInfo info => some <$> instantiateMVars info.expr
      | .ofFieldInfo info => pure (some (mkConst info.projName))
      | _ => pure none
    let head? : Option Expr := term?.map (·.consumeMData.getAppFn)
    if let some (.const name _) := head? then
      return #[← describeConstant r doc name]
    let signature ← match term? with
      | some term => pure s!"{← ppExpr term} : {← ppExpr (← inferType term)}"
      | none => pure ((firstToken info.stx).getD "")
    return #[json% { signature: $signature, doc: $(← info.docString?) }]

def lookup (r : Request) : IO Json := do
  let doc ← r.document
  let found ← match r.get? String "name" with
    | some name => lookupName r doc name.toName
    | none => lookupPosition r doc (doc.byteAt (← r.get Nat "line") (← r.get Nat "column"))
  return json% { found: $found }

/-- The lines of the document that mention a constant. -/
def references (r : Request) : IO Json := do
  let name ← r.get String "name"
  let word ← r.get String "word"
  let mut doc ← r.document
  let mut lines : Array Nat := #[]
  for i in [0:doc.entries.size] do
    unless doc.entries[i]?.any (·.shape.traits.words.contains word) do continue
    let (revived, entry, live) ← r.revive doc i
    doc := revived
    let mentions : Info → Bool
      | .ofTermInfo info => !info.isBinder && (info.stx.getPos? (canonicalOnly := true)).isSome
        && info.expr.consumeMData.constName?.any fun used => lastWord used == word && toString used == name
      | _ => false
    for (_, info) in infosOf live.trees.get mentions do
      lines := lines.push ((live.map.toPosition (info.stx.getPos?.getD 0)).line + entry.line - entry.ranAt)
  return json% { lines: $lines }

builtin_initialize
  addOperation "lookup" lookup
  addOperation "lookupBuilt" lookupBuilt
  addOperation "references" references
  addOperation "needs" needs
  addOperation "lemmas" lemmas
  addOperation "details" details

end Worker.Lookup
