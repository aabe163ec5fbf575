import Core.Parts
import Refactor.Fingerprint
import Refactor.Mentions
/-! All that renaming and moving need to know of a text. -/
open Lean Elab

namespace Worker.Refactor

def describeName (r : Request) (env : Environment) (name : Name) : Json :=
  json% { name: $(shown name), module: $(homeOf r env name), «private»: $(isPrivateName name) }

/-- The constants that a command's text declares, without those that Lean derives from them. -/
def declaredBy (entry : Entry) (stx : Syntax) : Array ConstantInfo :=
  let env := entry.after.state.env
  let written := entry.result.names.filter fun name => !isAuxiliary name && (ownRanges env name).isSome
  let derives := (stx.find? (·.isToken "deriving")).isSome
  (written.filterMap env.toKernelEnv.find?).filter fun info => !derives || info matches .inductInfo _ | .ctorInfo _
    || env.isProjectionFn info.name || privateToUserName info.name == entry.shape.name

/-- The action of an `initialize`, and with `instances` those that are derived, with their helpers. -/
def madeUp (entry : Entry) (instances : Bool) : Array ConstantInfo :=
  let names := entry.result.names.filter fun name =>
    if name.hasMacroScopes then lastWord name.eraseMacroScopes == "initFn"
    else instances && !isAuxiliary name && name.components.any (lastWord · |>.startsWith "inst")
  (names.filterMap entry.after.state.env.toKernelEnv.find?).filter fun info => !(info matches .thmInfo _)

def spanOf (stx : Syntax) : Option (Nat × Nat) := return (← startOf stx, ← stopOf stx)

/-- The binders of a `variable` command, each with the names that it binds. -/
def bindersOf (stx : Syntax) : Array Json :=
  if !stx.isOfKind ``Parser.Command.variable then #[] else stx[1].getArgs.map fun binder =>
    let binds := (binder[1].getArgs.filter (·.isIdent)).map (·.getId)
    json% { span: $(spanOf binder), binds: $binds, «instance»: $(binder.isOfKind ``Parser.Term.instBinder) }

/-- What a command is made of: the constants of its terms, and those that define its syntax. -/
def needsOf (r : Request) (entry : Entry) (stx : Syntax) : Array Json :=
  let env := entry.after.state.env.setExporting false
  let kinds := (collect stx (!·.isIdent)).map (·.getKind)
  let used := beyondAuxiliaries env (entry.result.cites ++ kinds.filter env.contains)
  (used.filter (!entry.result.names.contains ·)).map (describeName r env)

def describeCommand (r : Request) (doc : Document) (i : Nat) (entry : Entry) (wanted : Bool) : IO Json := do
  let stx := (← doc.parse i).stx
  let main := (parts stx).getLast!
  let (before, after) := ((doc.stage i).state, entry.after.state)
  let env := after.env
  let declared := declaredBy entry stx
  let alike := (r.get? (Array Name) "alike").getD #[]
  let keyword (word : String) := collect stx (·.isToken word)
  let derives := !(keyword "deriving").isEmpty
  -- A derived instance can spell a name, so a rename may change it.
  let hashed := (if main.isOfKind ``Parser.Command.deriving then #[] else declared) ++ madeUp entry (derives && alike.isEmpty)
  let subjects := (r.get? (Array Name) "subjects").getD #[]
  let isSubject (name : Name) := subjects.contains (privateToUserName name)
  let mentions ← (entry.live?.filter fun _ => wanted).mapM fun live => do
    let move (byte : Nat) := byte + entry.first - live.first
    return (← mentionsOf r live before after).map fun m =>
      { m with start := move m.start, stop := move m.stop, receiver := m.receiver.map move }
  let describe (info : ConstantInfo) := (describeName r env info.name).mergeObj <|
    json% { isType: $(info.type.getForallBody.isSort), isInstance: $(Meta.isInstanceCore env info.name) }
  return json% {
    start: $(entry.start), first: $(entry.first), stop: $(entry.first + entry.shape.size),
    kind: $(lastWord main.getKind), «namespace»: $(shown before.scopes.head!.currNamespace),
    scopes: $(after.scopes.reverse.tail.map (·.header)),
    declared: $(declared.map describe),
    fingerprint: $(toString (fingerprint env alike hashed)),
    errors: $(entry.notes.filter (·.isError)), parsed: $(entry.parseNotes.isEmpty), «sorry»: $(entry.result.hasSorry),
    mentions: $mentions, binders: $(bindersOf stx), «private»: $((keyword "private").filterMap spanOf),
    «local»: $(!(keyword "local").isEmpty && !entry.shape.declares), derives: $derives,
    attributes: $(entry.shape.hasAttributes),
    usesSubject: $(!subjects.isEmpty && entry.result.cites.any isSubject),
    needs: $(if declared.any (isSubject ·.name) then needsOf r entry stx else #[]) }

/-- Every command. Those that have one of the `words`, or declare one of the `subjects`, come with
their mentions, so their proofs run if they were replayed. With subjects, so do those that can be
part of a scope. -/
def commands (r : Request) : IO Json := do
  let words ← r.get (Array String) "words"
  let subjects ← r.get (Array Name) "subjects"
  let wanted (entry : Entry) := entry.shape.role != .terminal &&
    (words.any entry.shape.traits.words.contains || !subjects.isEmpty && entry.shape.role == .other
      || entry.result.names.any (subjects.contains <| privateToUserName ·))
  let known ← r.document
  let mut doc := known
  for entry in known.entries, i in [0:known.entries.size] do
    if wanted entry && entry.live?.isNone then
      doc ← doc.rebuild r i entry.result.ignores >>= (·.rerun r i)
  if address doc.entries != address known.entries then doc ← r.settle doc
  let header := r.env.header
  let exports := if r.get? Bool "imports" != some true then #[] else (header.modules.zip header.moduleData).map
    fun (imported, data) => (toString imported.module, toJson ((data.imports.filter (·.isExported)).map (·.module)))
  return json% {
    exports: $(Json.mkObj exports.toList),
    header: $(doc.opening.notes.filter (·.isError)), headerEnd: $((stopOf doc.opening.header).getD 0),
    commands: $(← doc.entries.mapIdxM fun i entry => describeCommand r doc i entry (wanted entry)) }

builtin_initialize
  addOperation "commandNames" commands
  addPlainOperation "compareCompiled" compareCompiled

end Worker.Refactor
