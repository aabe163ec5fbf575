import Core.Session
/-! Whether a compiled module could have observed a change to the theorems below it.

This process has imported the module, so it can parse the module's text without elaborating it.
The rules are those of reuse, applied to the syntax, to the code that it can reach, and to the
compiled declarations. A text that does not parse here counts as observing everything. -/
open Lean Elab Parser

namespace Worker.Builds

/-- Whether the command can change how later ones parse, in a way that no import records. -/
def changesSyntax (parsed : Parsed) : Bool :=
  parsed.shape.role == .other &&
    ((``Command.namespace :: ``Command.section :: ``Command.end :: scopeKinds).contains parsed.stx.getKind
      || !parsed.stx.isOfKind ``Command.attribute && (parsed.stx.find? (·.isOfKind ``Term.local)).isSome)

/-- All that the commands of a text spell. -/
def traitsOfText (r : Request) (text : String) : IO Traits := do
  let input := { r with text }.input
  let mut (_, at_, _) ← parseHeader input
  let mut state := Command.mkState r.env {} (r.options.setBool `quotPrecheck false)
  let mut all : Traits := {}
  repeat
    r.job.check
    let parsed ← parse input state at_
    let { reads, searches, runs, volatile, words } := parsed.shape.traits
    all := { reads := all.reads || reads || volatile || !parsed.notes.isEmpty, runs := all.runs || runs
             searches := all.searches || searches, words := all.words.insertMany words }
    if all.reads || parsed.shape.role == .terminal then break
    if changesSyntax parsed then
      let context : Command.Context := { fileName := input.fileName, fileMap := input.fileMap, snap? := none, cancelTk? := none }
      let result ← ((Command.elabCommand parsed.stx).run context).run state |>.toBaseIO
      state := result.toOption.elim state ({ ·.2 with messages := {}, infoState := {} })
    at_ := parsed.next
  return all

/-- One outcome for the text as a whole, and then one for each declaration's data. -/
def outcomesOf (r : Request) (module : Name) (text : String) (notes : Array Note) : IO (Array Outcome) := do
  let some i := r.env.getModuleIdx? module | throw (.userError s!"{module} is not imported")
  let constants := r.env.header.moduleData[i.toNat]!.constants
  let spelled ← traitsOfText r text
  let plugins := (← pluginsOfImports r.env).get
  let traits := reach plugins [if notes.isEmpty then spelled else spelled.addWord printsWord]
  let env := r.env
  return #[{ traits, notes, names := constants.map (·.name) }] ++ constants.filterMap fun info => do
    let isProof := info matches .thmInfo _
    guard !(isProof && (privateToUserName info.name).isInternalDetail)
    let dataCites := if isProof then info.type.getUsedConstants else usedBy info
    return { dataCites, evaluates := .mk fun _ => evaluatesProofs env dataCites }

builtin_initialize surveyed : IO.Ref (Std.HashMap Name (Array Outcome)) ← IO.mkRef {}

structure Question where
  module : Name
  /-- Needed only once. -/
  text : Option String
  notes : Array Note
  /-- The theorems below it that have come, gone or been restated since it was compiled. -/
  names : Array Name
  deriving FromJson

/-- For each module, whether its results still hold. `null` asks for its text. -/
def survey (r : Request) : IO Json := do
  toJson <$> (← r.get (Array Question) "modules").mapM fun question => do
    let { module, text, notes, names } := question
    if let some text := text then
      let outcomes ← outcomesOf r module text notes
      surveyed.modify (·.insert module outcomes)
    (← surveyed.get)[module]?.mapM fun outcomes => do
      unless outcomes[0]!.ignores { proofs := true, names := names.toList } do return false
      not <$> inScope (Command.mkState r.env) (r.overlay.evaluatedBy outcomes)

end Worker.Builds
