import Common.Basic
import Core.Realizations
/-! Every call into a part of Lean's API that has changed between releases, apart from the few
in `Common/Basic.lean`. Positions are bytes.

`docs/internals/engine.md` says in which release each one changed. -/
open Lean Elab Language

namespace Worker

def wordsOf (text : String) : List String :=
  if_declared% String.splitToList then text.splitToList (!isIdRest ·) else text.split (!isIdRest ·)

/-- Line ends are already normalised. -/
def mkInput (map : FileMap) (fileName : String) : Parser.InputContext :=
  .mk map.source fileName (fileMap := map)

/-- Replaces a range of bytes without scanning the rest of the text for line starts. -/
def splice (input : Parser.InputContext) (start stop : Nat) (text : String) : Parser.InputContext :=
  let old := input.fileMap
  let source := slice old.source 0 start ++ text ++ slice old.source stop old.source.utf8ByteSize
  let lines := old.positions.pop
  let added := (FileMap.ofString text).positions.pop.extract 1
  let positions := lines.filter (·.byteIdx ≤ start) ++ added.map (⟨·.byteIdx + start⟩)
    ++ (lines.filter (·.byteIdx > stop)).map (⟨·.byteIdx + start + text.utf8ByteSize - stop⟩)
  mkInput { source, positions := positions.push ⟨source.utf8ByteSize⟩ } input.fileName

/-- Imports as the language server does, so that `module` files see docstrings and source ranges,
but returns the options of a command-line run, which decide the messages. -/
def importHeader (setup : ModuleSetup) : IO (Environment × Options) := do
  unsafe enableInitializersExecution
  setup.dynlibs.forM loadDynlib
  let options := Elab.async.setIfNotSet setup.options.toOptions true
  let env ← importModules (setup.imports?.getD #[]) options (plugins := setup.plugins)
    (leakEnv := true) (loadExts := true) (level := if setup.isModule then .server else .private)
    (arts := setup.importArts)
  return (env, ← Language.Lean.reparseOptions options)

/-- Whether a module's declarations are imported, and not only its code. -/
def hasData (imported : EffectiveImport) : Bool :=
  if_declared% Lean.EffectiveImport.hasData then imported.hasData else true

/-- What Lean says about a header whose imports have loaded. -/
def headerMessages (env : Environment) (options : Options) (input : Parser.InputContext)
    (header : HeaderSyntax) (log : MessageLog) : MessageLog :=
  let log : MessageLog := if_declared% Lean.Elab.checkDeprecatedImports
    then checkDeprecatedImports env header.imports options input header.startPos log header header
    else log
  if_declared% Lean.Elab.checkModuleNamePortability
  then checkModuleNamePortability env.mainModule input header.startPos log else log

/-- Parses a sequence of tactics from `start` to the end of the input. -/
def parseTactics (input : Parser.InputContext) (state : Command.State) (start : Nat) :
    Except String Syntax :=
  let parser := Parser.andthenFn Parser.whitespace Parser.Tactic.tacticSeq.fn
  let result := parser.run input (parserContext state) (Parser.getTokenTable state.env)
    { cache := Parser.initCacheForInput input.inputString, pos := ⟨start⟩ }
  match result.allErrors[0]? with
  | some (_, _, error) => .error (toString error)
  | none =>
    if input.atEnd result.pos then .ok result.stxStack.back
    else .error s!"unexpected `{slice input.inputString result.pos.byteIdx input.endPos.byteIdx}`"

/-- Elaborates one command as Lean's own frontend does. Proofs go on in the state's tasks. -/
def elaborateCommand (input : Parser.InputContext) (start : Nat) (stx : Syntax)
    (earlier : Array Syntax) (state : Command.State) (snap : SnapshotBundle DynamicSnapshot)
    (cancel : IO.CancelToken) : BaseIO Command.State := do
  let ref ← IO.mkRef state
  let context : Command.Context :=
    { fileName := input.fileName, fileMap := input.fileMap, cmdPos := ⟨start⟩, snap? := snap,
      cancelTk? := cancel }
  let isolateStderr := Core.stderrAsMessages.get state.scopes.head!.opts
  let command : Command.CommandElabM Unit := if_declared% Lean.Elab.Command.moduleLintersRef
    then Command.elabCommandTopLevel stx earlier else Command.elabCommandTopLevel stx
  let (output, _) ← IO.FS.withIsolatedStreams (isolateStderr := isolateStderr) <| EIO.toBaseIO <|
    Command.withLoggingExceptions command context ref
  snap.new.resolve default
  let state ← ref.get
  if output.isEmpty then return state
  let printed : Message :=
    { fileName := input.fileName, severity := .information,
      pos := input.fileMap.toPosition ⟨start⟩, data := output }
  return { state with messages := state.messages.add printed }

def hasModuleLinters : BaseIO Bool :=
  if_declared% Lean.Elab.Command.moduleLintersRef
  then (!·.isEmpty) <$> Command.moduleLintersRef.get else pure false

/-- Such a linter carries what it saw of one command to the next, so no later result can be kept. -/
def hasStatefulLinters : BaseIO Bool :=
  if_declared% Lean.Elab.Command.statefulLintersRef
  then (!·.isEmpty) <$> Command.statefulLintersRef.get else pure false

/-- Makes a tactic available to every document without importing anything into it. -/
def registerTactic (kind : Name) (run : Tactic.Tactic) : IO Unit :=
  Tactic.tacticElabAttribute.addBuiltin kind kind run

/-- Changes one of Lean's own elaborators for every document. Call it before the import. -/
def wrapBuiltin (table : KeyedDeclsAttribute γ) (kind : Name) (wrap : γ → γ) : IO Unit :=
  table.tableRef.modify fun entries =>
    SMap.insert entries kind <| (entries.findD kind []).map fun entry => { entry with value := wrap entry.value }

def admit (goal : MVarId) : MetaM Unit := admitGoal goal (synthetic := false)

/-- The text that a "Try this" node of an info tree offers. -/
def suggestionOf : Info → Option String
  | .ofCustomInfo info => (info.value.get? Meta.Tactic.TryThis.TryThisInfo).bind fun offer =>
    if_declared% Lean.Meta.Tactic.TryThis.TryThisInfo.edit then some offer.edit.newText
    else offer.suggestionTexts[0]?.map (·.1)
  | _ => none

/-- The constants of the current file so far, in order. It waits for no proof. -/
def declaredSoFar (env : Environment) : BaseIO (Array AsyncConstantInfo) :=
  if_declared% Lean.Environment.getLocalConstantInfos
  then env.getLocalConstantInfos (skipTheoremSubDecls := true) else pure (outerConstants env)

inductive Code
  | missing | external
  /-- The functions that it calls, its string literals, and the types that it matches on. -/
  | body (calls : Array Name) (strings : Array String) (matched : Array Name)

/-- What the interpreter would run for a function. -/
def compiledCode (env : Environment) (name : Name) : Code := Id.run do
  let some decl := IR.findEnvDecl env name | return .missing
  let .fdecl (body := body) .. := decl | return if isExtern env name then .external else .missing
  let mut (calls, strings, matched) := (#[], #[], #[])
  let mut todo := #[body]
  while let some body := todo.back? do
    todo := if body.isTerminal then todo.pop else todo.pop.push body.body
    match body with
    | .vdecl _ _ (.fap callee _) _ | .vdecl _ _ (.pap callee _) _ => calls := calls.push callee
    | .vdecl _ _ (.lit (.str text)) _ => strings := strings.push text
    | .jdecl _ _ value _ => todo := todo.push value
    | .case type _ _ alternatives =>
      matched := matched.push type
      todo := todo ++ alternatives.map (·.body)
    | _ => pure ()
  return .body calls strings matched

/-- The macros and elaborators of an imported module, or else those that the text has added or
opened, each with its syntax kind. -/
def keyedCode (env : Environment) (module? : Option ModuleIdx) : Array (Name × Name) :=
  let of {γ} (table : KeyedDeclsAttribute γ) :=
    Array.map (fun entry => (entry.declName, entry.key)) <| match module? with
      | none => (table.ext.getState env).newEntries.toArray
      | some i => (table.ext.ext.getModuleEntries env i).map fun | .global e | .scoped _ e => e
  of macroAttribute ++ of Term.termElabAttribute ++ of Tactic.tacticElabAttribute
    ++ of Command.commandElabAttribute

def exitNow : IO Unit :=
  if_declared% IO.Process.forceExit then IO.Process.forceExit 0 else IO.Process.exit 0

end Worker
