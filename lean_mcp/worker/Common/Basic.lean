import Lean
/-! What the exporter shares with the worker. Keep it to calls that seldom change: without this
module neither engine can judge a submission. Positions are bytes. -/
open Lean Elab

namespace Worker

/-- Chooses by whether this release has a constant, and never by what happens to compile: a call
that changes again must fail the build, and not slip back to the older, weaker branch. -/
macro "if_declared% " name:ident " then " new:term " else " old:term : term =>
  return if ← Macro.hasDecl name.getId then new else old

abbrev BytePos := if_declared% String.Pos.Raw then String.Pos.Raw else String.Pos

def slice (text : String) (start stop : Nat) : String :=
  if_declared% String.Pos.Raw.extract then String.Pos.Raw.extract text ⟨start⟩ ⟨stop⟩
  else String.extract text ⟨start⟩ ⟨stop⟩

/-- The value is not freed before this call. -/
def keepAlive (value : α) : BaseIO Unit := discard (IO.mkRef value)

/-- Equal addresses mean the very same object. -/
@[noinline] def address (value : @& α) : USize := unsafe ptrAddrUnsafe value

def startOf (stx : Syntax) : Option Nat := stx.getPos?.map (·.byteIdx)
def stopOf (stx : Syntax) : Option Nat := stx.getTailPos?.map (·.byteIdx)

/-- The parser's state after a command that ends at this byte. -/
def parserAfter (stop : Nat) (recovering : Bool) : Parser.ModuleParserState :=
  if_declared% Lean.Parser.ModuleParserState.hasLeading
  then { pos := ⟨stop⟩, recovering, hasLeading := false } else { pos := ⟨stop⟩, recovering }

def parserContext (state : Command.State) : Parser.ParserModuleContext :=
  let scope := state.scopes.head!
  { env := state.env, options := scope.opts, currNamespace := scope.currNamespace,
    openDecls := scope.openDecls }

open PersistentHashMap in
/-- The constants that the kernel holds in `after` and not in `before`. The two maps share all
untouched nodes, so this costs only as much as was added. Waits for the kernel. -/
partial def newConstants (before after : Environment) : Array ConstantInfo :=
  let old := before.toKernelEnv.constants.map₂
  let rec visit (was? : Option (Node Name ConstantInfo)) (node : Node Name ConstantInfo) found :=
    if was?.any (address · == address node) then found else
    let keep (found : Array ConstantInfo) info :=
      if old.contains (ConstantInfo.name info) then found else found.push info
    match node with
    | .collision _ infos _ => infos.foldl keep found
    | .entries slots => slots.zipIdx.foldl (init := found) fun found (slot, i) =>
      match slot, was?.bind (fun | .entries olds => olds[i]? | _ => none) with
      | .entry _ info, _ => keep found info
      | .ref child, some (.ref was) => visit was child found
      | .ref child, _ => visit none child found
      | .null, _ => found
  visit old.root after.toKernelEnv.constants.map₂.root #[]

def valueOf (info : ConstantInfo) : Option Expr := info.value? (allowOpaque := true)

/-- The constants that one mentions. An inductive type has its constructors among them. -/
def usedBy (info : ConstantInfo) : Array Name :=
  info.type.getUsedConstants ++ (valueOf info).elim #[] (·.getUsedConstants)
    ++ if let .inductInfo type := info then type.ctors.toArray else #[]

/-- The source range of a constant of the current file. -/
def ownRanges (env : Environment) (name : Name) : Option DeclarationRanges :=
  declRangeExt.find? (level := .server) env name

/-- All of a compiled `module`, with the bodies and proofs that it does not export. -/
def readPrivatePart (olean : System.FilePath) : IO ModuleData := do
  let files := #[.exported, .server, .private].map (OLeanLevel.adjustFileName olean)
  let some (data, _) := (← readModuleDataParts files).back? | throw (.userError s!"cannot read {olean}")
  return data

/-- Runs `x` in the scope that a state has reached. -/
def inScope (state : Command.State) (x : MetaM α) : IO α :=
  let scope := state.scopes.head!
  ContextInfo.runMetaM (lctx := {}) (x := x)
    { env := state.env.setExporting false, fileMap := default, ngen := state.ngen,
      options := scope.opts, currNamespace := scope.currNamespace, openDecls := scope.openDecls }

def infosOf (trees : PersistentArray InfoTree) (keep : Info → Bool) : Array (ContextInfo × Info) :=
  trees.foldl (init := #[]) <| InfoTree.foldInfo fun context info found =>
    if keep info then found.push (context, info) else found

def isSorry (stx : Syntax) : Bool :=
  [``Parser.Tactic.tacticSorry, ``Parser.Tactic.tacticAdmit, ``Parser.Term.sorry].contains stx.getKind

/-- An `example` leaves no constant behind, but its info tree has an environment that holds one. -/
partial def transientConstants (before : Environment) : InfoTree → Array ConstantInfo
  | .context (.commandCtx context) tree =>
    newConstants before context.env ++ transientConstants before tree
  | .context _ tree => transientConstants before tree
  | .node (.ofCommandInfo _) children | .node (.ofMacroExpansionInfo _) children =>
    children.toArray.flatMap (transientConstants before)
  | _ => #[]

end Worker
