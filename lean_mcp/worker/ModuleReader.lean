import Exporter.Describe
/-! A plugin for plain `lean` that describes one built module, prints that as JSON and exits.

The variable `LEAN_MCP_READ` holds the request. `problems/audit/built_modules.py` has the shape of
the reply. None of the module's code runs, unless the request is to print signatures. -/
open Lean

namespace Worker.Export.Reader

def parts (name : Name) : Json := toJson <| name.components.map fun
  | .num _ n => toJson n
  | part => toJson part.getString!

def ofParts (parts : Array Json) : Name := parts.foldl (init := .anonymous) fun
  | name, .str part => .str name part
  | name, part => .num name (part.getNat?.toOption.getD 0)

def inEnvironment {α} (env : Environment) (x : MetaM α) : IO α :=
  (·.1) <$> x.toIO { fileName := "", fileMap := default, maxHeartbeats := 0, maxRecDepth := 100000 } { env }

/-- A `sorry` holds its own line and column, which are no part of its meaning. -/
partial def unlabelled (e : Expr) : Expr := e.replace fun e => do
  let .app (.app (.app head@(.const ``sorryAx _) (.forallE _ _ type _)) synthetic) _ := e | none
  guard ((Meta.isLabeledSorry? e).isSome && !type.hasLooseBVar 0)
  return mkApp2 head (unlabelled (type.lowerLooseBVars 1 1)) synthetic

/-- With numbers for the names of its universes, and no label on a `sorry`. -/
def normalised (declaration : Declaration) (levels : List Name) : Declaration :=
  let levelParams := (List.range levels.length).map (Name.num .anonymous)
  let term (e : Expr) :=
    (if e.hasSorry then unlabelled e else e).instantiateLevelParams levels (levelParams.map .param)
  match declaration with
  | .axiomDecl c => .axiomDecl { c with levelParams, type := term c.type }
  | .thmDecl c => .thmDecl { c with levelParams, type := term c.type, value := term c.value }
  | .defnDecl c => .defnDecl { c with levelParams, type := term c.type, value := term c.value }
  | .opaqueDecl c => .opaqueDecl { c with levelParams, type := term c.type, value := term c.value }
  | .inductDecl _ parameters block isUnsafe =>
    let block := block.map fun t =>
      { t with type := term t.type, ctors := t.ctors.map fun c => { c with type := term c.type } }
    .inductDecl levelParams parameters block isUnsafe
  | other => other

/-- The names that a declaration introduces. Those that the kernel makes come last. -/
def members (env : Environment) (name : Name) : Declaration → List Name
  | .inductDecl _ _ block _ =>
    let nested := if let some (.inductInfo type) := env.find? name then type.numNested else 0
    block.flatMap (fun t => t.name :: t.ctors.map (·.name)) ++ block.map (·.name.str "rec")
      ++ (List.range nested).map fun i => name.str s!"rec_{i + 1}"
  | _ => [name]

/-- A declaration's bare text, and the names that it numbers, of which these are the first. -/
def bare (first : List Name) (declaration : Declaration) : IO (String × List Name) := do
  let names := Std.HashMap.ofList (Name.anonymous :: first).zipIdx
  let encoder ← encodeFrom { names } #[declaration] { blanks := true, bare := true, universeOrder := {} }
  return (encoder.text, ((encoder.names.toArray.qsort (·.2 < ·.2)).map (·.1)).toList.drop 1)

/-- The name in the source that a constant stands for, unless it is one of Lean's auxiliaries. -/
def writtenAs (env : Environment) (info : ConstantInfo) : Option Name := do
  let name := info.name
  if let some owner := Compiler.isUnsafeRecName? name then
    return ← if env.find? owner matches some (.opaqueInfo _) then owner else none
  if let .str field "_default" := name then return field
  let forSyntax := [``ParserDescr, ``TrailingParserDescr, ``Parser.Category].any info.type.isConstOf
  let shown := (privateToUserName name).eraseMacroScopes
  -- An author may begin a name with `_` too. Of Lean's own, only macros and the axioms of native
  -- evaluation have a place.
  let internal := shown.isInternal &&
    ((ownRanges env name).isNone || shown.anyS fun part => part.startsWith "_aux_" || part == "_native")
  let rec nested : Name → Bool
    | .str owner _ => env.contains owner || env.contains (privateToUserName owner) || nested owner
    | _ => false
  -- A command such as `#guard` has no name to put its matchers under.
  let matcher := info matches .defnInfo _ && shown.isStr && shown.getString!.startsWith "match_"
    && shown.isInternalDetail
  guard (!forSyntax && !internal &&
    ((ownRanges env name).isSome || !nested name && !name.hasMacroScopes && !matcher))
  return name

/-- A modifier, with the code that it runs in a declaration's place. -/
def withTarget (env : Environment) (name : Name) : String → String
  | "implemented_by" =>
    s!"implemented_by {privateToUserName ((Compiler.getImplementedBy? env name).getD name)}"
  | "extern" => (getExternAttrData? env name).elim [] (·.entries) |>.foldl (init := "extern") fun
    | text, .standard _ code | text, .inline _ code => s!"{text} {code.quote}"
    | text, _ => text
  | word => word

def withoutBlanks (e : Expr) : Expr := e.replace fun | .mdata .. => some (.sort .zero) | _ => none

abbrev Numbering := StateRefT (Std.HashMap Name Nat) IO

def number (name : Name) : Numbering Nat := do
  if let some known := (← get)[name]? then return known
  modifyGet fun all => (all.size, all.insert name all.size)

/-- The theorems that have a `sorry` and no universe parameter, by their statements. -/
def openClaims (constants : Array ConstantInfo) : Std.HashMap Expr Name :=
  constants.foldl (init := {}) fun
    | claims, .thmInfo { name, levelParams := [], type, value, .. } =>
      if value.hasSorry then claims.insert type.consumeMData name else claims
    | claims, _ => claims

def describeBuilt (env : Environment) (claims : Std.HashMap Expr Name) (info : ConstantInfo)
    (original : Declaration) : Numbering (Json × Json) := do
  let declaration := normalised original info.levelParams
  let own := members env info.name declaration
  let signature (c : ConstantVal) := Declaration.axiomDecl { c with isUnsafe := info.isUnsafe }
  let (statement, names) ← bare own <|
    if let .thmDecl c := declaration then signature c.toConstantVal else declaration
  let (proof, proofNames) ← if let .thmDecl c := declaration
    then bare [] (.thmDecl { c with name := .anonymous, type := .sort .zero }) else pure ("", [])
  let isProof ← pure (info matches .thmInfo _) <||> (pure !(info matches .inductInfo _) <&&>
    inEnvironment env (try Meta.isProp info.type catch _ => pure false))
  let written := writtenAs env info
  let mut item := json% {
    name: $((privateToUserName (written.getD info.name)).eraseMacroScopes), kind: $(kindOf info),
    stated: $(written.isSome), is_proof: $isProof, own: $(own.length), binders: $(info.type.getNumHeadForalls),
    names: $(← names.mapM number), proof_names: $(← proofNames.mapM number) }
  if written.isSome || !isProof then
    let marked ← inEnvironment env (blanked declaration isProof (holes := true))
    let locked := match marked.declaration, isProof with
      | .thmDecl c, _ => signature c.toConstantVal
      | .defnDecl c, true | .opaqueDecl c, true => signature c.toConstantVal
      | other, _ => other
    let means := Id.run <| locked.foldExprM (fun all e => pure (all ++ (withoutBlanks e).getUsedConstants)) #[]
    let modifiers := (modifiersOf env info).map (withTarget env info.name)
    let range := (written.bind (ownRanges env)).map fun { range, .. } =>
      [range.pos.line, range.pos.column, range.endPos.line, range.endPos.column]
    item := item.mergeObj <| json% {
      locked: $((← bare names locked).1), means: $(← means.mapM number), range: $range,
      hole: $(marked.sorryInData || marked.sorryInType),
      whole_hole: $(marked.sorryInData && !marked.sorryInType && (valueOf info).any isWholeSorry),
      negates: $(← (info.type.consumeMData.not?.bind (claims[·.consumeMData]?)).mapM number),
      modifiers: $(modifiers ++ if isPrivateName info.name then #["private"] else #[]) }
  return (item, toJson [statement, proof])

def describeModule (module : Name) : IO Json := do
  let env ← importModules #[{ module }] {} (level := .private) (leakEnv := true) (loadExts := false)
  let some index := env.getModuleIdx? module | throw (.userError s!"{module} was not imported")
  let data := env.header.moduleData[index.toNat]!
  let own := Std.HashMap.ofList (data.constants.map fun info => (info.name, info)).toList
  let lookup : Lookup := fun name => own[name]?.map fun info =>
    let head := blockHead (own[·]?) info
    (head.name, head, .mk fun _ => declarationOf (own[·]?) head)
  let line (name : Name) := (ownRanges env name).elim 0 (·.range.pos.line)
  let (placed, others) := (data.constNames.qsort Name.lt).partition (line · > 0)
  let roots := placed.qsort (fun a b => line a < line b || line a == line b && a.lt b) ++ others
  let closure := (roots.mapM (visit lookup) |>.run {}).2
  let claims := openClaims data.constants
  let describeAll : Numbering (Array (Json × Json)) :=
    closure.declarations.mapM fun (_, info, declaration, _) => describeBuilt env claims info declaration
  let (described, table) ← describeAll.run {}
  let imports := data.imports.map (parts ·.module)
  let names := (table.toArray.qsort (·.2 < ·.2)).map (parts ·.1)
  let (declarations, texts) := described.unzip
  return json% { imports: $imports, declarations: $declarations, names: $names, texts: $texts }

def signatures (module : Name) (names : Array Name) : IO Json := do
  unsafe enableInitializersExecution
  let env ← importModules #[{ module }] {} (level := .private) (leakEnv := true) (loadExts := true)
  toJson <$> names.mapM fun name => inEnvironment env <| printed do
    let signature := (← PrettyPrinter.ppSignature name).fmt
    let some (.defnInfo { value, .. }) := env.find? name | return signature
    return signature ++ " :=" ++ .nest 2 (.line ++ (← Meta.ppExpr value))

structure Request where
  module : Array Json
  print : Option (Array (Array Json))
  deriving FromJson

builtin_initialize
  let some text ← IO.getEnv "LEAN_MCP_READ" | return
  let request : Request ← IO.ofExcept (Json.parse text >>= fromJson?)
  searchPathRef.set (← addSearchPathFromEnv [])
  let module := ofParts request.module
  let reply ← request.print.elim (describeModule module) (signatures module <| ·.map ofParts)
  (← IO.getStdout).putStr ("\n" ++ reply.compress)
  (← IO.getStdout).flush
  IO.Process.exit 0

end Worker.Export.Reader
