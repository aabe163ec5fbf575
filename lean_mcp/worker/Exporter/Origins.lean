import Exporter.Data
import Common.Syntax
/-! The constants of an elaborated file: their order, and who asked for each. -/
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
  trees : PersistentArray InfoTree := {}

structure File where
  input : Parser.InputContext
  header : Syntax
  final : Environment
  steps : Array Ran

/-- Constants of the file and of the project's own imports, in an order that the kernel accepts. -/
structure Closure where
  declarations : Array (Name × ConstantInfo × Declaration × Array Nat) := #[]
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

/-- A constant with the declaration that introduces it, and the name that the export gives that. -/
abbrev Lookup := Name → Option (Name × ConstantInfo × Thunk (Option Declaration))

partial def visit (find : Lookup) (name : Name) : StateM Closure (Option Nat) := do
  let some (name, info, declaration) := find name | return none
  if let some known := (← get).index[name]? then return known
  modify fun s => { s with index := s.index.insert name none }
  let some declaration := declaration.get | return none
  let uses ← (usedBy declaration).filterMapM (visit find)
  modifyGet fun s => (s.declarations.size, {
    declarations := s.declarations.push (name, info, declaration, uses)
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

/-- Whether the name is inside that of something else that the command declared. -/
def Source.nests (source : Source) (name : Name) : Bool :=
  source.siblings.any fun other =>
    other != name && (privateToUserName other).isPrefixOf (privateToUserName name)

def placeOf (env : Environment) (name : Name) : Option Position :=
  ownRanges env name |>.map (·.selectionRange.pos)

def originOf (env : Environment) (info : ConstantInfo) (source : Source) : Origin := Id.run do
  let name := privateToUserName info.name
  let place := placeOf env info.name
  let nested := source.nests info.name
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

/-- Whether an auxiliary is an obligation in its own right, though the file's other declarations
may not use it: a lemma or `sorry` in a `where`, a `let rec` or a macro, or a field's default. -/
def claimOf (env : Environment) (info : ConstantInfo) (proof : Bool) (source : Source)
    (map : FileMap) : Origin :=
  let hasSorry := info.type.hasSorry || (valueOf info).any (·.hasSorry)
  let place := placeOf env info.name
  let isLocal := (nodesOf source.stx).any fun node =>
    node.isOfKind ``Parser.Term.letRecDecl && place.isSome &&
      ((node.find? (·.isOfKind ``Parser.Term.letDecl)).bind startOf).map (map.toPosition ⟨·⟩) == place
  let byMacro := place.isSome && info.name.hasMacroScopes
  if hasSorry && info.name matches .str _ "_default" then .written
  else if (proof || hasSorry) && (isLocal || byMacro) then .generated
  else if hasSorry && place.isSome && !(privateToUserName info.name).isInternal then .generated
  else if hasSorry && proof && !source.nests info.name && !isReservedName env info.name then .generated
  else .auxiliary

def sourcesOf (file : File) : Std.HashMap Name Source := Id.run do
  let mut sources := {}
  for { stx, names, .. } in file.steps, command in [0:file.steps.size] do
    let declared := (nodesOf stx).filter (·.isOfKind ``Parser.Command.declId)
      |>.filterMap startOf |>.map (file.input.fileMap.toPosition ⟨·⟩)
    for name in names do
      sources := sources.insertIfNew name { command, stx, siblings := names, declared }
  return sources

end Worker.Export
