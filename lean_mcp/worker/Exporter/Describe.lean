import Exporter.Blanks
import Exporter.Imports
import Exporter.Syntax
/-!
Describes an elaborated problem or submission as plain data, for both engines.
`safeverify/export.py` has the shape of the reply. For a submission, nothing here is trusted.
-/
open Lean Elab

namespace Worker.Export

/-- A command, the state after it, and what it did. -/
structure Ran where
  stx : Syntax
  state : Command.State
  names : Array Name := #[]
  failed : Bool := false
  hasSorry : Bool := false
  sorryLines : Array Nat := #[]

structure File where
  input : Parser.InputContext
  header : Syntax
  final : Environment
  steps : Array Ran

/-- Constants of the file and of the project's own imports, in an order that the kernel accepts. -/
structure Closure where
  declarations : Array (ConstantInfo × Declaration × Array Nat) := #[]
  /-- `none` while its dependencies are being visited. -/
  index : Std.HashMap Name (Option Nat) := {}

def declarationOf (find : Name → Option ConstantInfo) : ConstantInfo → Option Declaration
  | .axiomInfo c => some (.axiomDecl c)
  | .thmInfo c => some (.thmDecl c)
  | .defnInfo c => some (.defnDecl c)
  | .opaqueInfo c => some (.opaqueDecl c)
  | .inductInfo c => do
    let block ← c.all.mapM fun name => do
      let .inductInfo type ← find name | none
      let ctors ← type.ctors.mapM fun name => return { name, type := (← find name).type }
      return { name, type := type.type, ctors }
    return .inductDecl c.levelParams c.numParams block c.isUnsafe
  | _ => none

def usedBy (declaration : Declaration) : Array Name :=
  Id.run <| declaration.foldExprM (fun used e => pure (used ++ e.getUsedConstants)) #[]

partial def visit (find : Name → Option ConstantInfo) (name : Name) :
    StateM Closure (Option Nat) := do
  let some info := find name | return none
  let head := (blockHead find info).name
  if head != name then return ← visit find head
  if let some known := (← get).index[name]? then return known
  modify fun s => { s with index := s.index.insert name none }
  let some declaration := declarationOf find info | return none
  let uses ← (usedBy declaration).filterMapM (visit find)
  modifyGet fun s => (s.declarations.size, {
    declarations := s.declarations.push (info, declaration, uses)
    index := s.index.insert name s.declarations.size })

inductive Origin where
  /-- The author named it. -/
  | written
  /-- The author asked for it and Lean named it, as with an anonymous or derived instance. -/
  | generated
  | auxiliary | imported
  deriving BEq, ToJson

structure Source where
  command : Nat
  stx : Syntax
  siblings : Array Name
  /-- Where the names of its declarations are written. -/
  declared : Array Position

def placeOf (env : Environment) (name : Name) : Option Position :=
  ownRanges env name |>.map (·.selectionRange.pos)

def originOf (env : Environment) (info : ConstantInfo) (source : Source) : Origin := Id.run do
  let name := privateToUserName info.name
  let place := placeOf env info.name
  let nested := source.siblings.any fun other =>
    other != info.name && (privateToUserName other).isPrefixOf name
  let named := place.any source.declared.contains && (!nested || (nodesOf source.stx).any fun id =>
    id.isOfKind ``Parser.Command.declId && id[0].getId.componentsRev.head? == name.componentsRev.head?)
  if named || env.isProjectionFn info.name then return .written
  -- The body of a `partial def` is in a constant of its own.
  if let some base := Compiler.isUnsafeRecName? info.name then
    if env.find? base matches some (.opaqueInfo _) then return .written
  let forSyntax := info.type.constName?.any (`Lean |>.isPrefixOf ·)
  let hasSorry := (valueOf info).any (·.hasSorry) && !isReservedName env info.name
  if nested || forSyntax || name.isInternal || !(place.isSome || hasSorry) then return .auxiliary
  return if info matches .defnInfo _ | .thmInfo _ then .generated else .written

def kindOf : ConstantInfo → String
  | .axiomInfo _ => "axiom" | .thmInfo _ => "theorem" | .defnInfo _ => "def"
  | .opaqueInfo _ => "opaque" | _ => "inductive"

def modifiersOf (env : Environment) (info : ConstantInfo) : Array String :=
  #[("unsafe", info.isUnsafe),
    ("partial", info matches .opaqueInfo _ && env.contains (Compiler.mkUnsafeRecName info.name)),
    ("implemented_by", (Compiler.getImplementedBy? env info.name).isSome),
    ("extern", isExtern env info.name)].filterMap fun (word, holds) => if holds then word else none

def printed (format : MetaM Format) : MetaM String :=
  withOptions (·.set `pp.maxRans (600 : Nat)) do
    try return (← format).pretty 100 catch _ => return ""

/-- A definition reads best as it was written. -/
def sourceText (file : File) (name : Name) (source : Source) : String :=
  let map := file.input.fileMap
  let (start, stop) := match ownRanges file.final name with
    | some { range, .. } =>
      ((map.ofPosition range.pos).byteIdx, (map.ofPosition range.endPos).byteIdx)
    | none => ((startOf source.stx).getD 0, (stopOf source.stx).getD 0)
  toString ((slice map.source start stop).take 2000)

def describeCommand (file : File) (watched : Array Name) (step : Ran) : Json :=
  let { stx, state, .. } := step
  let line (stx : Syntax) := (file.input.fileMap.toPosition ⟨(startOf stx).getD 0⟩).line
  let constructs := (nodesOf stx).filter (watched.contains ·.getKind) |>.map fun node =>
    json% { kind: $(node.getKind), line: $(line node), tokens: $(tokensOf node) }
  json% {
    line: $(line stx), constructs: $constructs, failed: $(step.failed),
    has_sorry: $(step.hasSorry), sorry_lines: $(step.sorryLines),
    skips_kernel: $(debug.skipKernelTC.get state.scopes.head!.opts) }

/-- The identifiers of the text that stand for one of these constants. -/
def identifiersFor (file : File) (constants : Array Name) : Array String :=
  let suffixes : NameSet := constants.foldl (init := {}) fun all name =>
    (privateToUserName name).componentsRev.foldl (init := (all, Name.anonymous))
      (fun (all, suffix) part => (all.insert (part ++ suffix), part ++ suffix)) |>.1
  let written := file.steps.flatMap (nodesOf ·.stx) |>.filter (·.isIdent) |>.map (·.getId)
  ((written.filter suffixes.contains).foldl (·.insert ·) ({} : NameSet)).toArray.map toString

def sourcesOf (file : File) : Std.HashMap Name Source := Id.run do
  let mut sources := {}
  for { stx, names, .. } in file.steps, command in [0:file.steps.size] do
    let declared := (nodesOf stx).filter (·.isOfKind ``Parser.Command.declId)
      |>.filterMap startOf |>.map (file.input.fileMap.toPosition ⟨·⟩)
    for name in names do
      sources := sources.insertIfNew name { command, stx, siblings := names, declared }
  return sources

structure Payload where
  /-- The text is a problem: mark its blanks, and leave out what no declaration needs. -/
  problem : Bool
  ownFolders : Array String
  watched : Array Name
  /-- Constants of the project's own imports to include even if nothing uses them. -/
  wanted : Array Name
  /-- The fingerprints of statements that need not be printed. -/
  known : Array String
  /-- If given, only statements with these names are printed. -/
  compared : Option (Array String)
  /-- The definitions whose values are answers. -/
  holes : Array String
  deriving FromJson

def describe (payload : Payload) (file : File) : IO Json := do
  let imports ← splitImports file.final payload.ownFolders
  let env := file.final.setExporting false
  let constants := env.toKernelEnv.constants.map₂
  let sources := sourcesOf file
  let origins : Std.HashMap Name Origin := constants.foldl (init := {}) fun all name info =>
    all.insert name (sources[name]?.elim .auxiliary (originOf env info))
  let origin (name : Name) := origins.getD name .imported
  let stated (name : Name) := origin name matches .written | .generated
  let roots := constants.toArray.filter (fun (name, info) =>
      !payload.problem || stated name || info matches .axiomInfo _)
    |>.map (fun (name, _) => (sources[name]?.elim 0 (·.command), name))
    |>.qsort (fun a b => a.1 < b.1 || a.1 == b.1 && a.2.lt b.2) |>.map (·.2)
  let find (name : Name) := constants.find? name <|> imports.own[name]?
  let closure := ((roots ++ payload.wanted).mapM (visit find) |>.run {}).2
  let known := Std.HashSet.ofArray payload.known
  let mut declarations := #[]
  let mut items := #[]
  let mut mentioned := #[]
  for (info, declaration, uses) in closure.declarations do
    let source := sources[info.name]?
    let state := (source.bind (file.steps[·.command]?) <|> file.steps.back?).map (·.state)
    let some state := state | throw (.userError "the text has no end")
    let inFile {α} (x : MetaM α) : IO α := inScope { state with env } <|
      withTheReader Core.Context ({ · with maxHeartbeats := 0, maxRecDepth := 100000 }) x
    let proof ← pure (info matches .thmInfo _) <||> (pure !(info matches .inductInfo _) <&&>
      inFile (try Meta.isProp info.type catch _ => pure false))
    let data := (valueOf info).filter fun _ => !proof
    let mut item := json% {
      name: $(privateToUserName info.name), kind: $(kindOf info), origin: $(origin info.name),
      proof: $proof, command: $(source.map (·.command)), "private": $(isPrivateName info.name),
      line: $((placeOf env info.name).filter (fun _ => source.isSome) |>.map (·.line)) }
    if let (true, some source) := (stated info.name, source) then
      let matchers := info.type.getUsedConstants.filter (origin · == .auxiliary) |>.filterMap find
      let fingerprint := toString (hash (info.name, info.type, matchers.map (·.value?)))
      let userName := (privateToUserName info.name).toString
      let shown ← if !proof then pure (sourceText file info.name source)
        else if known.contains fingerprint || payload.compared.any (!·.contains userName) then pure ""
        else inFile (printed ((·.fmt) <$> PrettyPrinter.ppSignature info.name))
      let answer := data.filter fun _ => payload.holes.contains userName
      item := item.mergeObj <| json% {
        fingerprint: $fingerprint, shown: $shown, modifiers: $(modifiersOf env info),
        value: $(← answer.mapM (inFile <| printed <| Meta.ppExpr ·)),
        literal: $(answer.bind (literal · #[]) |>.map (·.2)) }
    if payload.problem then
      let marked ← inFile (blanked declaration proof (holes := origin info.name != .imported))
      let statementUses := if proof then info.type.getUsedConstants else usedBy declaration
      if stated info.name then mentioned := mentioned ++ statementUses
      let hole := marked.sorryInData && data.any isWholeSorry
      item := item.mergeObj <| json% {
        uses: $uses, has_sorry: $((usedBy declaration).contains ``sorryAx),
        statement_uses: $(statementUses.filterMap fun name => (visit find name |>.run closure).1),
        sorry_in_type: $(marked.sorryInType), sorry_in_data: $(marked.sorryInData), hole: $hole,
        body: $(source.filter (fun _ => hole) |>.bind (bodyRange ·.stx)) }
      declarations := declarations.push marked.declaration
    else declarations := declarations.push declaration
    items := items.push item
  let imported := (HeaderSyntax.imports ⟨file.header⟩ (includeInit := false)).map (·.module)
  return json% {
    data: $(← encode declarations { blanks := payload.problem, universeOrder := universeOrders env }),
    items: $items, imports: $imported,
    "prelude": $(!file.header[1].isNone), identifiers: $(identifiersFor file mentioned),
    commands: $(file.steps.map (describeCommand file payload.watched)),
    own_modules: $(imports.ownModules),
    trusted: $(imports.trusted.map (·.components.map (·.getString!))) }

end Worker.Export
