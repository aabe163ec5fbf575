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

/-- One declaration, as `IndexedDeclaration` in `search/index/module_records.py` reads it. -/
def row (name : Name) (info : ConstantInfo) (doc : Option String) (deprecated : Bool) : Json :=
  let numerals := [0, 1, 2].filter fun n => (info.type.find? (·.rawNatLit? == some n)).isSome
  let lines (items : List String) := toJson ("\n".intercalate items)
  .arr #[toJson name, info.type.approxDepth.toNat, doc.getD "", deprecated,
    lines (info.type.getUsedConstants.toList.map toString ++ numerals.map toString),
    lines (if info matches .thmInfo _ | .axiomInfo _ | .ctorInfo _ then (keys info.type).toList else [])]

def entriesOf (parts : Array ModuleData) (extension : PersistentEnvExtension α β σ) : Array α :=
  -- Later parts repeat what the earlier ones export.
  let found := parts.reverse.findSome? fun part => part.entries.toList.lookup extension.name
  unsafe unsafeCast (found.getD #[] : Array EnvExtensionEntry)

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
  let mut rows := #[]
  let mut uses : Std.HashMap Name Nat := {}
  for info in writtenIn parts parts.back! do
    let name := info.name
    for used in (valueOf info).elim #[] (·.getUsedConstants) do
      uses := uses.insert used (uses.getD used 0 + 1)
    if listed name then rows := rows.push (row name info docs[name]? (deprecated.contains name))
  return json% {
    declarations: $rows, uses: $(uses.toArray.filter (!·.1.isInternalDetail)),
    tactics: $(tacticsOf parts) }

/-- Names alone, which needs no statement or proof from the disk. `null` for an unreadable module. -/
def readNames (olean : String) : BaseIO Json := EIO.catchExceptions (h := fun _ => pure .null) do
  let parts ← partsOf olean
  let names := (writtenIn parts parts[0]!).map (·.name) |>.filter listed
  return json% { names: $names, tactics: $(tacticsOf parts),
    deprecated: $((entriesOf parts Linter.deprecatedAttr.ext).map (·.1)) }

end Worker.Index
