import Common.Basic
/-! What the search index keeps of one compiled module.

The module's files are read and not imported, so the record depends on nothing else, and modules
that cannot be imported together can be read by one process. -/
open Lean

namespace Worker.Index

/-- `a ≥ b`, `a > b` and `a ≠ b` as the terms that they abbreviate. -/
def plain (e : Expr) : Expr :=
  let e := e.consumeMData
  match_expr e with
  | GE.ge α i a b => mkApp4 (.const ``LE.le []) α i b a
  | GT.gt α i a b => mkApp4 (.const ``LT.lt []) α i b a
  | Ne α a b => mkNot (mkApp3 (.const ``Eq []) α a b)
  | _ => e

def headOf (e : Expr) : String := (plain e).getAppFn.constName?.elim "*" toString

/-- The heads of a term and of its last two arguments, where `*` is anything but a constant. -/
def outline (e : Expr) : String × String × String :=
  let e := plain e
  let argument (i : Nat) := if i < e.getAppNumArgs then headOf (e.getRevArg! i) else "*"
  (headOf e, argument 1, argument 0)

/-- `⊢` marks what a theorem concludes, and `=` a side of its equation. -/
def key (mark : String) : String × String × String → String
  | (head, left, right) => s!"{mark} {head} {left} {right}"

def keys (type : Expr) : Array String :=
  let conclusion := type.getForallBody.consumeMData
  let sides := (conclusion.iff? <|> conclusion.eq?.map (·.2)).elim #[] fun (a, b) => #[a, b]
  (sides.map (key "=" <| outline ·)).push (key "⊢" (outline conclusion))

/-- The outlines of a term's parts that lie under binders and in last two arguments, up to a depth. -/
def nestings : Nat → Expr → Array String → Array String
  | 0, _, found => found
  | depth + 1, e, found => Id.run do
    let mut found := found
    let mut e := e.consumeMData
    while e.isBinding do
      unless e.bindingInfo!.isInstImplicit do found := nestings depth e.bindingDomain! found
      e := e.bindingBody!.consumeMData
    e := plain e
    if found.size ≥ 24 || !e.isApp || e.isAppOf ``OfNat.ofNat then return found
    let right := e.appArg!
    let left := if e.appFn!.isApp then e.appFn!.appArg! else .bvar 0
    let heads := (headOf left, headOf (if right.isLambda then right.bindingBody! else right))
    if heads != ("*", "*") then
      let outline := s!"{headOf e} {heads.1} {heads.2}"
      unless found.contains outline do found := found.push outline
    return nestings depth right (nestings depth left found)

/-- As `DeclarationKind` in `engine/operations/searching.py` has them. -/
def kindOf (info : ConstantInfo) (isField isInstance : Bool) : String :=
  if isField || info matches .ctorInfo _ then "field"
  else if isInstance then "instance"
  else if info matches .thmInfo _ | .axiomInfo _ then "theorem"
  else if info.type.getForallBody.consumeMData.isSort then "concept"
  else "definition"

/-- One declaration, as `IndexedDeclaration` in `engine/operations/searching.py` reads it. -/
def row (name : Name) (info : ConstantInfo) (doc : Option String) (deprecated : Bool)
    (kind : String) : Json :=
  let body := if kind == "concept" || kind == "definition" then info.value? else none
  let used := (body.elim #[] (·.getUsedConstants)).filter (!·.isInternalDetail)
  let numerals := [0, 1, 2].filter fun n => (info.type.find? (·.rawNatLit? == some n)).isSome
  let lines (items : List String) := toJson ("\n".intercalate items)
  .arr #[toJson name, info.type.approxDepth.toNat, doc.getD "", deprecated,
    lines (info.type.getUsedConstants.toList.map toString ++ numerals.map toString),
    lines (if info matches .thmInfo _ | .axiomInfo _ | .ctorInfo _ then (keys info.type).toList else []),
    kind, lines ((used.toList.take 60).map toString),
    lines (nestings 7 info.type (body.elim #[] (nestings 5 · #[]))).toList]

def entriesWhere (parts : Array ModuleData) (wanted : Name → Bool) : Array EnvExtensionEntry :=
  -- Later parts repeat what the earlier ones export.
  (parts.reverse.findSome? fun part => part.entries.find? (wanted ·.1)).elim #[] (·.2)

def entriesOf (parts : Array ModuleData) (extension : PersistentEnvExtension α β σ) : Array α :=
  unsafe unsafeCast (entriesWhere parts (· == extension.name))

/-- The module's first `/-! -/` comment. Lean keeps that extension private. -/
def moduleDoc (parts : Array ModuleData) : String :=
  let entries := entriesWhere parts (privateToUserName · == `Lean.moduleDocExt)
  let docs : Array ModuleDoc := unsafe unsafeCast entries
  docs[0]?.elim "" (·.doc)

def instancesOf (parts : Array ModuleData) : Std.HashSet Name :=
  .ofArray <| (entriesOf parts Meta.instanceExtension.ext).filterMap fun
    | .global entry | .scoped _ entry => entry.globalName?

def tableOf (entries : Array (Name × α)) : Std.HashMap Name α := .ofList entries.toList

/-- The word that a tactic's syntax starts with. -/
def keyword (info : ConstantInfo) : Option String := do
  guard (info.type.isConstOf ``ParserDescr)
  let symbol ← (← info.value?).find? fun e =>
    e.isAppOfArity ``ParserDescr.nonReservedSymbol 2 || e.isAppOfArity ``ParserDescr.symbol 1
  let .lit (.strVal word) := symbol.getArg! 0 | none
  (word.splitOn " ").find? (!·.isEmpty)

def partsOf (olean : System.FilePath) : IO (Array ModuleData) := do
  let files ← (#[.exported, .server, .private].map (OLeanLevel.adjustFileName olean)).filterM
    (·.pathExists)
  if files.isEmpty then throw (.userError s!"cannot read {olean}")
  return (← readModuleDataParts files).map (·.1)

/-- The declarations of `part` that someone wrote: generated ones have no place in the source. -/
def writtenIn (parts : Array ModuleData) (part : ModuleData) : Array ConstantInfo :=
  let placed := tableOf (entriesOf parts declRangeExt.toPersistentEnvExtension)
  part.constants.filter fun info => placed.contains info.name && !(info matches .recInfo _)

def listed (name : Name) : Bool := !name.isInternalDetail && !isPrivateName name

def tacticsOf (parts : Array ModuleData) : Array String :=
  let parsers := Std.HashSet.ofArray <| (entriesOf parts Parser.parserExtension.ext).filterMap fun
    | .global (.parser `tactic name _) => some name
    | _ => none
  if parsers.isEmpty then #[]
  else parts.back!.constants.filter (parsers.contains ·.name) |>.filterMap keyword

def read (olean : System.FilePath) : IO Json := do
  let parts ← partsOf olean
  let docs := tableOf (entriesOf parts docStringExt.toPersistentEnvExtension)
  let deprecated := tableOf (entriesOf parts Linter.deprecatedAttr.ext)
  let fields := tableOf (entriesOf parts projectionFnInfoExt.toPersistentEnvExtension)
  let instances := instancesOf parts
  let mut rows := #[]
  let mut uses : Std.HashMap Name Nat := {}
  for info in writtenIn parts parts.back! do
    let name := info.name
    for used in (valueOf info).elim #[] (·.getUsedConstants) do
      uses := uses.insert used (uses.getD used 0 + 1)
    if listed name then
      let kind := kindOf info (fields.contains name) (instances.contains name)
      rows := rows.push (row name info docs[name]? (deprecated.contains name) kind)
  return json% {
    declarations: $rows, uses: $(uses.toArray.filter (!·.1.isInternalDetail)),
    tactics: $(tacticsOf parts), doc: $(moduleDoc parts) }

/-- Names alone, which needs no statement or proof from the disk. `null` for an unreadable module. -/
def readNames (olean : String) : BaseIO Json := EIO.catchExceptions (h := fun _ => pure .null) do
  let parts ← partsOf olean
  let names := (writtenIn parts parts[0]!).map (·.name) |>.filter listed
  return json% { names: $names, tactics: $(tacticsOf parts),
    deprecated: $((entriesOf parts Linter.deprecatedAttr.ext).map (·.1)) }

end Worker.Index
