import Core.Compat
import Core.Traits
/-! The macros, elaborators, auto-params, simprocs and linters of the text and of its project.

Lean drops from the info tree what it takes back, such as a macro rule that failed, and never shows
what an elaborator reads. So each of these is judged by its compiled code: the strings that it has,
and the functions of Lean's that it calls. -/
open Lean Elab

namespace Worker

def moduleOf (env : Environment) (name : Name) : Name :=
  (env.getModuleIdxFor? name).elim .anonymous (env.header.modules[·.toNat]!.module)

def isToolchainModule (module : Name) : Bool := [`Init, `Std, `Lean].contains module.getRoot

/-- Libraries whose tactics and terms `Traits.addToken` covers. -/
def isKnownModule (module : Name) : Bool :=
  isToolchainModule module || [`Mathlib, `Batteries, `Aesop, `Qq, `Plausible, `ProofWidgets,
    `ImportGraph, `LeanSearchClient].contains module.getRoot

/-- Whether the text, or an import that is not known, declares this name. -/
def isForeign (env : Environment) (name : Name) : Bool :=
  if (env.getModuleIdxFor? name).isSome then !isKnownModule (moduleOf env name)
  else (env.toKernelEnv.find? name).isSome

/-- Modules whose functions neither look into proofs nor list the environment. -/
def isSafeModule (module : Name) : Bool :=
  module.getRoot != `Lean ||
  [`Lean.Data, `Lean.Expr, `Lean.Level, `Lean.Syntax, `Lean.Hygiene, `Lean.Message, `Lean.Log,
    `Lean.Exception, `Lean.InternalExceptionId, `Lean.LocalContext, `Lean.MetavarContext, `Lean.ToExpr,
    `Lean.HeadIndex, `Lean.SubExpr, `Lean.CoreM, `Lean.ResolveName, `Lean.Structure, `Lean.Meta,
    `Lean.Parser, `Lean.PrettyPrinter, `Lean.Linter.Basic, `Lean.Linter.Init, `Lean.Util.Trace,
    `Lean.Util.RecDepth, `Lean.Util.Sorry, `Lean.Util.FindExpr, `Lean.Util.ReplaceExpr,
    `Lean.Util.Recognizers, `Lean.Util.PPExt, `Lean.Elab.Term, `Lean.Elab.Tactic, `Lean.Elab.InfoTree,
    `Lean.Elab.Util, `Lean.Elab.Exception, `Lean.Elab.SyntheticMVars, `Lean.Elab.Binders,
    `Lean.Elab.App].any (·.isPrefixOf module) && !module.components.any
      [`LibrarySearch, `Rewrites, `LazyDiscrTree, `Try, `Grind, `Decide, `Native, `BVDecide, `Delta,
        `Eval, `Transform, `CompletionName].contains

/-- Modules whose functions are judged without reading them. Mathlib's are those that an extension of
`positivity` or `norm_num` calls. -/
def isBoundary (module : Name) : Bool :=
  isToolchainModule module || [`Qq, `Mathlib.Util.Qq, `Mathlib.Tactic.Positivity,
    `Mathlib.Tactic.NormNum].any (·.isPrefixOf module)

/-- The constant that the compiler made a function from. -/
def sourceOf (env : Environment) : Name → Option ConstantInfo
  | .anonymous => none
  | name@(.str parent _) | name@(.num parent _) => env.toKernelEnv.find? name <|> sourceOf env parent

def mentions (names : List Name) (e : Expr) : Bool := (e.find? (·.constName?.any names.contains)).isSome

/-- Adds a call into a boundary module, which is judged by its module and its type. -/
def Traits.addCall (traits : Traits) (env : Environment) (name : Name) : Traits :=
  -- A `module` does not see the private helpers that were inlined into its code.
  let unseen := mkConst (if name.components.contains `String then ``String else ``Unit)
  let type := ((sourceOf env name).map (·.type)).getD unseen
  let harmless := [``Environment.header, ``Environment.mainModule, ``Environment.contains,
    ``Environment.setExporting].any (·.isPrefixOf name)
  { if name == ``registerDerivingHandler then traits.addWord (lastWord name) else traits with
    reads := traits.reads || !(harmless || isSafeModule (moduleOf env name))
      || mentions [``ConstantInfo, ``AsyncConstantInfo, ``Declaration] type
      || mentions [``Position, `String.Pos.Raw, `String.Pos, ``FileMap] type.getForallBody
    runs := traits.runs || name.components.any [`evalConst, `evalConstCheck, `evalExpr, `evalExpr',
      `evalExprCore, `evalTerm, `elabCommand, `elabCommandTopLevel].contains
    -- Code that makes strings can make any name.
    searches := traits.searches || mentions [``String, ``Char] type.getForallBody || name.components.any
      [`toName, `appendAfter, `appendBefore, `appendIndexAfter, `capitalize, `isNameLit?].contains
    volatile := traits.volatile || mentions [``System.FilePath, ``IO.Process.SpawnArgs] type }

/-- What these functions could observe, with all that they call. -/
def traitsOfCode (env : Environment) (roots : Array Name) : Traits := Id.run do
  let mut traits : Traits := {}
  let mut seen : NameHashSet := {}
  let mut todo := roots
  while let some name := todo.back? do
    todo := todo.pop
    if seen.contains name then continue
    seen := seen.insert name
    -- A specialised copy has the module of its first user, which says nothing about it.
    if isBoundary (moduleOf env name) && !name.components.contains `_at_ then
      traits := traits.addCall env name
      continue
    todo := todo ++ (Compiler.getImplementedBy? env name).toArray
    match compiledCode env name with
    | .missing =>
      traits := { traits with reads := true }
      -- A definition that is always inlined has no code of its own.
      if let some (.defnInfo info) := env.toKernelEnv.find? name then
        todo := todo ++ info.value.getUsedConstants
    | .external =>
      let acts := (sourceOf env name).all (mentions [``IO, ``BaseIO, ``EIO] ·.type)
      traits := { traits with reads := true, volatile := traits.volatile || acts }
    | .body calls strings matched =>
      todo := todo ++ calls
      traits := strings.foldl (fun traits word => (traits.addComponent word).addToken word) traits
      if matched.contains ``ConstantInfo || (getInitFnNameFor? env name).isSome then
        traits := { traits with reads := true }
  return traits

/-- Code that Lean may run while it elaborates a command. -/
structure Plugin where
  /-- It runs only in a command that has this word. With none, it may run in any. -/
  trigger : Option String
  traits : Thunk Traits

/-- The plugins among some constants. `keyed` has the macros and elaborators, with their kinds. -/
def pluginsAmong (env : Environment) (constants : Array ConstantInfo) (keyed : Array (Name × Name)) :
    Array Plugin :=
  let plugin (trigger : Option String) (name : Name) : Plugin :=
    { trigger, traits := .mk fun _ => traitsOfCode env #[name] }
  let keys := keyed.foldl (fun (keys : NameHashSet) (name, _) => keys.insert name) {}
  -- A known macro can reach a rule for a known kind, such as `trivial`, and leave no trace of it.
  keyed.map (fun (name, kind) =>
    plugin (if isForeign env kind then lastWord kind else none) name) ++
  constants.flatMap fun info =>
    let name := info.name
    let type := info.type.getAppFn.constName?.getD .anonymous
    if keys.contains name then #[]
    else if (getInitFnNameFor? env name).isSome || isIOUnitInitFn env name then
      let code := (getInitFnNameFor? env name).getD name
      let deriving_ := (plugin none code).traits.map fun traits =>
        if traits.words.contains "registerDerivingHandler" then traits else {}
      #[⟨"derivingClass", deriving_⟩, plugin attributeWord code]
    else if !(info.type.isConst || type == ``Tactic.TacticM)
      || ![`Lean, `Aesop, `Mathlib].contains type.getRoot then #[]
    else match lastWord type with
      | "ParserDescr" | "TrailingParserDescr" | "Category" | "Unexpander" | "Json" => #[]
      | "Delab" | "Formatter" | "Parenthesizer" => #[plugin printsWord name]
      | _ => #[plugin none name]

/-- The plugins that a command defined. -/
def pluginsAdded (env : Environment) (added : Array ConstantInfo) : Array Plugin :=
  let code := added.filter (!· matches .thmInfo _)
  if code.isEmpty then #[] else
  pluginsAmong env code ((keyedCode env none).filter fun (name, _) => code.any (·.name == name))

initialize importedPlugins : IO.Ref (Option (Task (Array Plugin))) ← IO.mkRef none

/-- The plugins of the imports, which are the same for all requests. -/
def pluginsOfImports (imports : Environment) : BaseIO (Task (Array Plugin)) := do
  if let some plugins ← importedPlugins.get then return plugins
  let env := imports.setExporting false
  let linters := (← Command.lintersRef.get).map (·.name)
  let plugins := Task.spawn fun _ =>
    ((env.header.modules.zip env.header.moduleData).zipIdx.flatMap fun ((module, data), i) =>
      if isKnownModule module.module then #[] else pluginsAmong env data.constants (keyedCode env (some i)))
    -- A linter that is written inside `initialize` has no constant of its own.
    ++ (linters.filter fun name => (env.find? name).any (!·.type.isConst)
      && isForeign env name).map fun _ => ⟨none, .pure { reads := true }⟩
  importedPlugins.set plugins
  return plugins

/-- These traits, and those of each plugin that they can reach. -/
partial def reach (plugins : Array Plugin) (found : List Traits) : List Traits :=
  let (hit, rest) := plugins.partition (·.trigger.all fun word => found.any (·.words.contains word))
  if hit.isEmpty then found else found ++ reach rest (hit.toList.map (·.traits.get))

end Worker
