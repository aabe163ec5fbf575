import Core.Parts
import Core.Session
import Search.Index
/-! Names and signatures for `lean_search`. Ranking and caching are done in Python.

The `imported` operations read a header's environment, and the `own` ones a document. To describe,
both take `names` and `places` (a module and a line), and answer each in turn or give `null`.

A request about a built file comes under that file's module name, to a process that has imported
the module. Lean then takes the module's private names for its own. -/
open Lean Elab

namespace Worker.Search

/-- No namespace is open, so names print as they can be written anywhere. -/
def atRoot (r : Request) (env : Environment) (x : MetaM α) : IO α :=
  inScope (Command.mkState env {} r.options) do
    withTheReader Core.Context ({ · with maxHeartbeats := 0 }) x

/-- The root, and every namespace that a file could open with the words in the request's `opens`. -/
def namespaces (r : Request) : Array Name := Id.run do
  let mut found := #[Name.anonymous]
  for word in (r.get? (Array String) "opens").getD #[] do
    for outer in found do
      let mut name := outer
      for part in word.toName.components do
        name := name ++ part
        if r.env.isNamespace name && !found.contains name then found := found.push name
  return found

/-- The modules that a built file sees, apart from its own. A `module` sees only public imports. -/
def visibleModules (env : Environment) : NameSet := Id.run do
  let data := Std.HashMap.ofList (env.header.moduleNames.zip env.header.moduleData).toList
  let some own := data[env.mainModule]? | return {}
  let mut found : NameSet := {}
  let mut todo := own.imports
  while let some next := todo.back? do
    todo := todo.pop
    if found.contains next.module && !next.importAll then continue
    found := found.insert next.module
    todo := todo ++ (data[next.module]?.elim #[] (·.imports)).filter fun further =>
      !own.isModule || further.isExported || next.importAll
  return found

/-- Whether an import still has this theorem only because it was built before the theorem was deleted. -/
def deleted (r : Request) (env : Environment) (name : Name) : Bool :=
  (env.getModuleIdxFor? name).isSome && r.overlay.patches.any (·.removed.contains name)

/-- The constant that goes by this full name in the present module. -/
def constant? (r : Request) (env : Environment) (name : Name) : Option ConstantVal :=
  env.findConstVal? (mkPrivateName env name) <|> (env.findConstVal? name).filter fun _ => !deleted r env name

/-- Says when the request's `seconds` are over. -/
def timer (r : Request) : IO (BaseIO Bool) := do
  let stop := (← IO.monoMsNow) + (1000 * (← r.get Float "seconds")).toUInt64.toNat
  return (· ≥ stop) <$> IO.monoMsNow

/-- Whether someone wrote this declaration: generated ones have no place in the source. -/
def written (name : Name) : MetaM Bool := do
  if (privateToUserName name).isInternalDetail || !Meta.allowCompletion (← getEnv) name then
    return false
  return (← findDeclarationRanges? name).isSome

/-- `none` for a constant of the text itself. -/
def moduleOf? (r : Request) (env : Environment) (name : Name) : Option Name :=
  (env.getModuleIdxFor? name).map (env.header.modules[·.toNat]!.module) <|> r.overlay.moduleOf? name

def describe (r : Request) (name : Name) : MetaM Json := do
  let env ← getEnv
  let head := Expr.const name ((← getConstInfo name).levelParams.map .param)
  let (stx, _) ← PrettyPrinter.delabCore head
    (delab := PrettyPrinter.Delaborator.delabConstWithSignature (universes := false))
  -- Printed under a name of known length, which is then cut off.
  let printed := (← PrettyPrinter.ppTerm ⟨stx.raw.setArg 0 (mkIdent `x)⟩).pretty 100000
  let module := (moduleOf? r env name).getD env.mainModule
  return json% {
    name: $(privateToUserName name), signature: $(slice printed 2 printed.utf8ByteSize),
    module: $(if module == `_stdin then none else some module),
    deprecated: $(Linter.isDeprecated env name),
    replacement: $(Linter.getDeprecatedNewName env name) }

def decode (text : String) : Option Name := Syntax.decodeNameLit ("`" ++ text)

def answer (r : Request) (named : Name → IO (Option Json)) (placed : Name → Nat → IO (Option Json)) :
    IO Json := do
  let names := (r.get? (Array String) "names").getD #[]
  let places := (r.get? (Array (String × Nat)) "places").getD #[]
  let byName ← names.mapM fun text => (decode text).elim (pure none) named
  let byPlace ← places.mapM fun (module, line) => placed module.toName line
  return json% { found: $(byName ++ byPlace) }

def declaredIn (module : Nat) : MetaM (Array Name) := do
  ((← getEnv).header.moduleData[module]?.elim #[] (·.constNames)).filterM written

/-- The modules whose declarations are loaded. A `module` file knows of others too. -/
def modules (r : Request) : IO Json :=
  let header := r.env.header
  let loaded := (header.moduleNames.zip header.moduleData).filter (!·.2.constNames.isEmpty)
  return json% { modules: $(loaded.map (·.1)) }

/-- The outermost declaration around a line, such as a structure and not its field. -/
def around (module : Nat) (line : Nat) : MetaM (Option Name) := do
  let mut best : Option (Name × Nat × Nat) := none
  for name in ← declaredIn module do
    let some { range, .. } ← findDeclarationRanges? name | continue
    let place := (range.pos.line, range.pos.column)
    if range.pos.line ≤ line && line ≤ range.endPos.line && best.all (Prod.lexLt place ·.2) then
      best := some (name, place)
  return best.map (·.1)

def describeImported (r : Request) : IO Json := answer r
  (fun name => atRoot r r.env do
    let some info := constant? r r.env name | return none
    -- An import that was built again may have lost a constant that the statement mentions.
    if name.isInternalDetail || !info.type.getUsedConstants.all r.env.contains then return none
    describe r info.name)
  (fun module line => atRoot r r.env do
    let some index := r.env.getModuleIdx? module | return none
    (← around index.toNat line).mapM (describe r))

/-- With `asIs`, the document as it was last elaborated: no `#eval` runs again for a hint. -/
def documentOf (r : Request) : IO Document :=
  if r.get? Bool "asIs" == some true then (·.1) <$> r.change else r.document

/-- Each command is read in its own state: later ones may be out of date after a reused edit. -/
def declaredBy (r : Request) (entry : Entry) : IO (Array Name) :=
  if entry.result.names.isEmpty then pure #[]
  else atRoot r entry.after.state.env (entry.result.names.filterM written)

def rowOf (name : Name) : MetaM Json := do
  let env ← getEnv
  let info ← getConstInfo name
  return Index.row (privateToUserName name) info (← findSimpleDocString? env name)
    (Linter.isDeprecated env name)
    (Index.kindOf info (env.isProjectionFn name) (Meta.isInstanceCore env name))

/-- What the index lacks of a built file: its private declarations, and the modules that it sees. -/
def builtFile (r : Request) : IO Json := atRoot r r.env do
  let some index := r.env.getModuleIdx? r.env.mainModule | throwError "the module is not imported"
  let rows ← ((← declaredIn index.toNat).filter isPrivateName).mapM rowOf
  return json% { declarations: $rows, modules: $((visibleModules r.env).toArray) }

/-- The document's declarations, as the index would keep them. -/
def own (r : Request) : IO Json := do
  let rows ← (← r.document).entries.flatMapM fun entry => do
    (← declaredBy r entry).mapM fun name => atRoot r entry.after.state.env (rowOf name)
  return json% { module: $(r.env.mainModule), declarations: $rows }

/-- The names declared before the line `before`, without asking the environment anything. -/
def ownNames (r : Request) : IO Json := do
  let before ← r.get Nat "before"
  let entries := ((← documentOf r).entries.filter (·.line ≤ before)).pop
  let names := entries.flatMap (·.result.names.map privateToUserName)
  return json% { names: $(names.filter (!·.isInternalDetail)) }

def describeOwn (r : Request) : IO Json := do
  let doc ← documentOf r
  let describeIn (entry : Entry) (name? : Option Name) : IO (Option Json) :=
    name?.mapM (atRoot r entry.after.state.env <| describe r ·)
  answer r
    (fun name => doc.entries.findSomeM? fun entry =>
      describeIn entry (entry.result.names.find? (privateToUserName · == name)))
    (fun _ line => do
      let some entry := doc.entries.find? fun e => doc.byteAt line < e.first + e.shape.size
        | return none
      if line < entry.line then return none
      let names ← declaredBy r entry
      describeIn entry (names.find? (privateToUserName · == entry.shape.name) <|> names[0]?))

builtin_initialize
  addOperation "builtFile" builtFile
  addOperation "describeImported" describeImported
  addOperation "describeOwn" describeOwn
  addOperation "importedModules" modules
  addOperation "ownDeclarations" own
  addOperation "ownNames" ownNames
  addPlainOperation "index" fun json => do
    Index.read (← IO.ofExcept (json.getObjValAs? System.FilePath "olean"))
  addPlainOperation "indexNames" fun json => do
    let oleans ← IO.ofExcept (json.getObjValAs? (Array String) "oleans")
    return json% { modules: $(← oleans.mapM (Index.readNames ·)) }

end Worker.Search
