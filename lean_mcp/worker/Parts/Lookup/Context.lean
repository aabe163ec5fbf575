import Lookup.Needs
/-! What a declaration needs, and the lemmas about that. Python ranks them.

With `built`, an operation reads the imports of its process, and otherwise also its document. -/
open Lean Meta

namespace Worker.Lookup

/-- The first line of a declaration, the line of its name, and the last. -/
def linesOf (doc : Document) (owner? : Option Entry) (name : Name) : MetaM (Option (Array Nat)) := do
  -- Kept states have old positions, so the text's own declarations are placed by their commands.
  if let some entry := owner? then
    let lineAt (offset : Nat) := (doc.input.fileMap.toPosition ⟨entry.first + offset⟩).line
    return some #[entry.line, lineAt entry.shape.head, lineAt entry.shape.size]
  return (← findDeclarationRanges? name).map fun { range, selectionRange } =>
    #[range.pos.line, selectionRange.pos.line, range.endPos.line]

def documentOrImports (r : Request) : IO Document := do
  if ← r.get Bool "built" then return (← r.change).1
  r.document

/-- Runs `x` just after a constant's own command, since later states may be out of date. -/
def after (r : Request) (owner? : Option Entry) (x : MetaM α) : IO α :=
  Search.atRoot r (owner?.elim r.env (·.after.state.env)) x

def homeOf (r : Request) (env : Environment) (name : Name) : Name :=
  (Search.moduleOf? r env name).getD env.mainModule

def inProject (r : Request) : IO (Environment → Name → Bool) := do
  let modules := Std.HashSet.ofArray ((← r.get (Array Name) "project").push r.env.mainModule)
  return fun env name => modules.contains (homeOf r env name)

/-- In a `module`, an imported theorem is an axiom. -/
def isLemma (info : ConstantInfo) : MetaM Bool := do
  if (← getEnv).isProjectionFn info.name then return false
  pure (info matches .thmInfo _) <||> pure (info matches .axiomInfo _) <&&> isProp info.type

def brokenStatement (name : Name) : String :=
  s!"The statement of `{privateToUserName name}` has an error, which lean_compile shows."

def declaredAt (r : Request) (doc : Document) (line : Nat) : IO (Option Name) := do
  if let some index := r.env.getModuleIdx? r.env.mainModule then
    return ← after r none (Search.around index.toNat line)
  let some entry := doc.entries[doc.indexAt (doc.lineEnd line)]? | return none
  if (← after r none (linesOf doc entry .anonymous)).all (·[2]! < line) then return none
  let names ← Search.declaredBy r entry
  if names.isEmpty && entry.failed && !entry.shape.name.isAnonymous && entry.shape.declares then
    throw (.userError (brokenStatement entry.shape.name))
  return names.find? (privateToUserName · == entry.shape.name) <|> names[0]?

def showField (field : Field) : MetaM String := do
  if field.owner != field.structure then return s!"{field.path} := {← ppExpr field.term}"
  let parameters := (← getConstInfoInduct field.structure).numParams
  forallBoundedTelescope field.term (some (parameters + 1)) fun _ type => return s!"{field.path} : {← ppExpr type}"

def needs (r : Request) : IO Json := do
  let doc ← documentOrImports r
  let name? ← (r.get? Name "name").elim (do declaredAt r doc (← r.get Nat "around")) (pure ∘ some)
  let some name := name? | return .null
  let own ← inProject r
  after r doc.owners[name]? do
    let env ← getEnv
    let some info := env.find? name | return .null
    if info.type.hasSyntheticSorry then throwError (brokenStatement name)
    let isTheorem ← isLemma info
    let found ← needsOf (own env) info isTheorem
    let bundled := found.followed.filter fun field =>
      field.owner != field.structure && found.waiting.any (·.owner == field.owner)
    let bundles := bundled.flatMap fun field =>
      #[field.owner, field.structure] ++ if field.nested then #[field.projection] else #[]
    let concluded := if isTheorem then info.type.getForallBody.getUsedConstants else #[name]
    let terms ← found.reached.filterMapM fun (name, depth) => do
      let module := homeOf r env name
      unless found.definitions.contains name || (← Search.written name) && !(← isInstance name) do
        return none
      let info ← getConstInfo name
      if ← isLemma info then return none
      let defined := !(env.isProjectionFn name || info matches .ctorInfo _)
      let unused := found.waiting.countP (·.owner == name)
      let fields := found.followed.filter fun field => unused > 0 && field.owner == name && !field.nested
      let role := if bundles.contains name then "bundle" else if own env name then "own"
        else if [`Init, `Std, `Lean].contains module.getRoot || isClass env name then "common" else "library"
      return some (json% {
        name: $name, module: $module, depth: $depth, role: $role, defined: $defined,
        concluded: $(concluded.contains name), fields: $(← fields.mapM showField), unused: $unused })
    let imported := if doc.entries.isEmpty then (Search.visibleModules env).toArray
      else (env.header.modules.filter hasData).map (·.module)
    let project := Std.HashSet.ofArray (← r.get (Array Name) "project")
    return json% {
      name: $name, module: $(homeOf r env name), «theorem»: $isTheorem, terms: $terms,
      complete: $(found.next.isEmpty), imported: $(imported.filter project.contains) }

/-- The constants of a lemma's statement. One like `spec impl` is about what `spec` says. -/
def mentionsOf (name : Name) : MetaM (Option (Name × Array Name)) := do
  let env ← getEnv
  let some info := env.find? name | return none
  unless ← pure (!info.type.hasSyntheticSorry) <&&> isLemma info <&&> Search.written name do return none
  let inner := (info.type.getAppFn.constName?.bind env.find?).bind (·.value?)
  return some (name, (inner.elim info.type (mkApp info.type)).getUsedConstants)

/-- A process never changes its imports. -/
initialize lemmasOfModule : IO.Ref (NameMap (Array (Name × Array Name))) ← IO.mkRef {}

def importedLemmas (r : Request) (module : Name) : MetaM (Array (Name × Array Name)) := do
  let some index := r.env.getModuleIdx? module | return #[]
  let built ← ((← lemmasOfModule.get).find? module).getDM
    (r.env.header.moduleData[index.toNat]!.constNames.filterMapM mentionsOf)
  lemmasOfModule.modify (·.insert module built)
  let added ← (r.overlay.theorems.filter (·.module == module)).mapM fun new =>
    pure (new.name, new.type.getUsedConstants)
  return built.filter (!Search.deleted r r.env ·.1) ++ added

def isBlank : Expr → Bool
  | .lam _ _ proof _ | .mdata _ proof => isBlank proof
  | proof => proof.isSorry

/-- The lemmas of the document and of `modules` that mention one of the first `subjects` of `terms`,
and all those of `home`. A term is a name with its module, since another module may have the name too. -/
def lemmas (r : Request) : IO Json := do
  let doc ← documentOrImports r
  let (own, owners) := (← inProject r, doc.owners)
  let (subjects, home) := (← r.get Nat "subjects", ← r.get Name "home")
  let terms := Std.HashMap.ofList <| (← r.get (List (Name × Name)) "terms").zipIdx.filterMap
    fun ((name, module), i) => if homeOf r r.env name == module then some (name, i) else none
  let rows (found : Array (Name × Array Name)) : MetaM (Array Json) := found.filterMapM fun (name, used) => do
    let env ← getEnv
    let (module, mentions) := (homeOf r env name, used.filterMap (terms[·]?))
    unless module == home || !isPrivateName name && mentions.any (· < subjects) do return none
    let lines ← if module == home then linesOf doc owners[name]? name else pure none
    let others := used.countP fun name => !terms.contains name && own env name
    return some (json% { name: $name, module: $module, line: $(lines.map (·[0]!)), mentions: $mentions,
                         others: $others, size: $(used.size),
                         blank: $(((env.find? name).bind valueOf).any isBlank) })
  let imported ← after r none do rows (← (← r.get (Array Name) "modules").flatMapM (importedLemmas r))
  let written ← doc.entries.flatMapM fun entry => if entry.result.names.isEmpty then pure #[] else
    after r entry do rows (← entry.result.names.filterMapM mentionsOf)
  return toJson (imported ++ written)

/-- For each of `names`: its lines, whether it rests on a `sorry`, and for one of `signed` its signature,
as it reads in the namespace of `within`. -/
def details (r : Request) : IO Json := do
  let doc ← documentOrImports r
  let (names, signed) := (← r.get (Array Name) "names", ← r.get (Array Name) "signed")
  let (owners, space) := (doc.owners, (privateToUserName (← r.get Name "within")).getPrefix)
  let unfinished (names : Array Name) : IO Bool :=
    after r none do return (← doc.axioms r doc.entries.size names).contains ``sorryAx
  let anyUnfinished ← unfinished names
  toJson <$> names.mapM fun name => after r owners[name]? do
    unless (← getEnv).contains name do return Json.null
    let signature ← if !signed.contains name then pure none else
      withTheReader Core.Context ({ · with currNamespace := space }) (some <$> Search.describe r name)
    return json% {
      name: $(privateToUserName name), signature: $(signature.map (·.getObjValD "signature")), lines: $(← linesOf doc owners[name]? name),
      unfinished: $(← (pure anyUnfinished <&&> unfinished #[name] : IO Bool)),
      deprecated: $(Linter.isDeprecated (← getEnv) name) }

end Worker.Lookup
