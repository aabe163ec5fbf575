import Exporter.Blanks
import Exporter.Examples
import Exporter.Imports
import Exporter.Signatures
/-!
Describes an elaborated problem or submission as plain data, for both engines.
`safeverify/worker_export.py` has the shape of the reply. For a submission, nothing here is trusted.
-/
open Lean Elab

namespace Worker.Export

def kindOf : ConstantInfo → String
  | .axiomInfo _ => "axiom" | .thmInfo _ => "theorem" | .defnInfo _ => "def"
  | .opaqueInfo _ => "opaque" | _ => "inductive"

def modifiersOf (env : Environment) (info : ConstantInfo) : Array String :=
  #[("unsafe", info.isUnsafe),
    ("partial", info matches .opaqueInfo _ && env.contains (Compiler.mkUnsafeRecName info.name)),
    ("implemented_by", (Compiler.getImplementedBy? env info.name).isSome),
    ("extern", isExtern env info.name)].filterMap fun (word, holds) => if holds then word else none

def printed (format : MetaM Format) : MetaM String :=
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
  /-- Also describe what the text claims without naming it, such as its examples. -/
  claims : Option Bool
  /-- Modules of the project that count as a library, with all that they import. -/
  pinned : Option (Array Name)
  /-- In a variant of a problem: the keys of the binders that each declaration was locked with. -/
  signatures : Option (Array (String × Array String))
  deriving FromJson

def describe (payload : Payload) (file : File) : IO Json := do
  let imports ← splitImports file.final payload.ownFolders (payload.pinned.getD #[])
  let env := file.final.setExporting false
  let constants := env.toKernelEnv.constants.map₂
  let claims := payload.claims.getD false
  let examples := transients env <| if !claims then #[] else
    file.steps.zipIdx.flatMap fun (step, command) =>
      (step.trees.toArray.flatMap (examplesIn step.state.env)).map (command, ·)
  let sources := examples.fold (init := sourcesOf file) fun all name { command, siblings, .. } =>
    (file.steps[command]?).elim all fun step =>
      all.insert name { command, stx := step.stx, siblings, declared := #[] }
  let envOf (name : Name) := examples[name]?.elim env (·.env)
  let inFile {α} (name : Name) (x : MetaM α) : IO α := do
    let some step := sources[name]?.bind (file.steps[·.command]?) <|> file.steps.back?
      | throw (.userError "the text has no end")
    inScope { step.state with env := envOf name } <|
      withTheReader Core.Context ({ · with maxHeartbeats := 0, maxRecDepth := 100000 }) x
  let isProof (name : Name) (info : ConstantInfo) : IO Bool :=
    pure (info matches .thmInfo _) <||> (pure !(info matches .inductInfo _) <&&>
      inFile name (try Meta.isProp info.type catch _ => pure false))
  let own := constants.toArray ++ examples.toArray.map fun (name, made) => (name, made.original)
  let mut found : Std.HashMap Name Origin := {}
  for (name, info) in own do
    let mut origin := Origin.auxiliary
    if let some source := sources[name]? then
      if !examples.contains name then origin := originOf env info source
      else if isExample info.name then origin := .generated
      if claims && origin == .auxiliary then
        origin := claimOf (envOf name) info (← isProof name info) source file.input.fileMap
    found := found.insert name origin
  let origins := found
  let origin (name : Name) := origins.getD name .imported
  let stated (name : Name) := origin name matches .written | .generated
  let roots := own.filter (fun (name, info) =>
      (!payload.problem && !examples.contains name) || stated name || info matches .axiomInfo _)
    |>.map (fun (name, _) => (sources[name]?.elim 0 (·.command), name))
    |>.qsort (fun a b => a.1 < b.1 || a.1 == b.1 && a.2.lt b.2) |>.map (·.2)
  let find (name : Name) := constants.find? name <|> imports.own[name]?
  let lookup : Lookup := fun name => match examples[name]? with
    | some { original, rename, .. } =>
      some (name, original, .mk fun _ => (declarationOf find original).map (renamed rename))
    | none => (find name).map fun info =>
      let head := blockHead find info
      (head.name, head, .mk fun _ => declarationOf find head)
  let closure := ((roots ++ payload.wanted).mapM (visit lookup) |>.run {}).2
  let indexOf (name : Name) := (lookup name).bind (closure.index[·.1]?) |>.join
  let known := Std.HashSet.ofArray payload.known
  let isTheorem (name : Name) := origin name == .written && sources[name]?.any (roleOf ·.stx == .theorem)
  let locked := Std.HashMap.ofList (payload.signatures.getD #[]).toList
  let mut binders : Std.HashMap Name (Array String) := {}
  let mut gained : Std.HashMap Name (List Bool) := {}
  for (name, info, _) in closure.declarations do
    if claims && sources.contains name && (stated name || payload.problem && !(← isProof name info)) then
      let keys ← inFile name (binderKeys info.type)
      binders := binders.insert name keys
      if !isTheorem name && !(info matches .inductInfo _) then
        gained := gained.insert name
          (gainedBinders (locked.getD (privateToUserName name).toString keys) keys)
  let mut declarations := #[]
  let mut items := #[]
  let mut mentioned := #[]
  let mut (present, needed, failed) := (#[], #[], #[])
  for (name, info, declaration, uses) in closure.declarations do
    let source := sources[name]?
    let made := examples[name]?
    let proof ← isProof name info
    let data := (valueOf info).filter fun _ => !proof
    let mut item := json% {
      name: $(privateToUserName name), kind: $(kindOf info), origin: $(origin name),
      proof: $proof, command: $(source.map (·.command)), "private": $(isPrivateName name),
      transient: $(made.isSome), binders: $(binders.getD name #[]),
      line: $((placeOf (envOf name) info.name).filter (fun _ => source.isSome) |>.map (·.line)) }
    let userName := (privateToUserName name).toString
    if let (true, some source) := (stated name || payload.compared.any (·.contains userName), source) then
      let matchers := info.type.getUsedConstants.filter (origin · == .auxiliary) |>.filterMap find
      let fingerprint := toString <| if made.isSome then hash (tokensOf source.stx)
        else hash (name, info.type, matchers.map (·.value?))
      let shown ← if !proof || made.isSome then pure (sourceText file name source)
        else if known.contains fingerprint || payload.compared.any (!·.contains userName) then pure ""
        else inFile name (printed ((·.fmt) <$> PrettyPrinter.ppSignature name))
      let answer := data.filter fun _ => payload.holes.contains userName
      item := item.mergeObj <| json% {
        fingerprint: $fingerprint, shown: $shown, modifiers: $(modifiersOf env info),
        value: $(← answer.mapM (inFile name <| printed <| Meta.ppExpr ·)),
        literal: $(answer.bind (literal · #[]) |>.map (·.2)) }
    if payload.problem then
      let rename := made.elim id (·.rename)
      let original := (made.bind (declarationOf find ·.original)).getD declaration
      let marked ← inFile name (blanked original proof (holes := origin name != .imported))
      let statementUses := if proof then info.type.getUsedConstants.map rename else usedBy declaration
      if stated name then mentioned := mentioned ++ statementUses
      let hole := marked.sorryInData && data.any isWholeSorry
      let hasSorry := (usedBy declaration).contains ``sorryAx
      if claims && hasSorry && source.isSome then
        needed := needed ++ (← inFile name <| marked.declaration.foldExprM
          (fun all e => return all ++ (← neededSorries (if proof then blank e else e))) #[])
        present := present ++ (← inFile name <| declaration.foldExprM
          (fun all e => return all ++ (← sorryPlaces e)) #[])
        if (valueOf info).any (·.hasSyntheticSorry) then failed := failed ++ source.toArray.map (·.command)
      let declaration := made.elim id (renamed ·.rename) marked.declaration
      if let some keys := binders[name]? then
        let step := source.bind (file.steps[·.command]?) |>.filter fun _ => proof && !isTheorem name
        item := item.mergeObj <| json% {
          meaning: $(← inFile name (meaning gained name declaration proof)),
          spare: $(← step.elim (pure #[]) (inFile name <| spareHypotheses · info.name keys)) }
      item := item.mergeObj <| json% {
        uses: $uses, has_sorry: $hasSorry, statement_uses: $(statementUses.filterMap indexOf),
        sorry_in_statement: $(info.type.hasSorry),
        sorry_in_type: $(marked.sorryInType), sorry_in_data: $(marked.sorryInData), hole: $hole,
        body: $(source.filter (fun _ => hole) |>.bind (bodyRange ·.stx)) }
      declarations := declarations.push declaration
    else declarations := declarations.push declaration
    items := items.push item
  let mut (lost, places) := (#[], #[])
  for step in file.steps, command in [0:if claims && payload.problem then file.steps.size else 0] do
    let here := examples.toArray.filter (·.2.command == command)
    let owner (parent : Name) := indexOf ((here.find? (·.2.original.name == parent)).elim parent (·.1))
    places := places ++ (← sites step owner (origin · == .written))
    for (line, cause) in untracked file present needed (!step.names.isEmpty || !here.isEmpty) step do
      lost := lost.push (json% { command: $command, line: $line, cause: $cause })
    if failed.contains command && (step.stx.find? (·.isOfKind ``guardMsgsCmd)).isSome then
      let line := (file.input.fileMap.toPosition ⟨(startOf step.stx).getD 0⟩).line
      lost := lost.push (json% { command: $command, line: $line, cause: "failed" })
  let imported := (HeaderSyntax.imports ⟨file.header⟩ (includeInit := false)).map (·.module)
  return json% {
    data: $(← encode declarations { blanks := payload.problem, universeOrder := universeOrders env }),
    format: 2, items: $items, imports: $imported, untracked: $lost, sites: $places,
    "prelude": $(!file.header[1].isNone), identifiers: $(identifiersFor file mentioned),
    commands: $(file.steps.map (describeCommand file payload.watched)),
    own_modules: $(imports.ownModules),
    pinned_modules: $(if payload.problem then imports.pinnedModules else #[]),
    trusted: $(imports.trusted.map (·.components.map (·.getString!))) }

end Worker.Export
