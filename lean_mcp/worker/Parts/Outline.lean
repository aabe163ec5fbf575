import Core.Parts
import Core.Session
/-! Where the commands of a text are. -/
open Lean Elab

namespace Worker.Outline

/-- The bytes of a body, and of each `termination_by`, `decreasing_by`, `where` and `deriving`. -/
def piecesOf (declaration : Syntax) : Array (Nat × Nat) := Id.run do
  let some at_ := declaration.getArgs.findIdx? isBody | return #[]
  let body := declaration[at_]
  let args := (if body.isOfKind ``Parser.Command.declValEqns then body[0] else body).getArgs
  let isSuffix (stx : Syntax) := stx.isOfKind ``Parser.Termination.suffix
  let (clauses, own) := args.partition fun arg =>
    isSuffix arg || (arg.isOfKind nullKind && arg[0].isOfKind ``Parser.Term.whereDecls)
  let clauses := clauses.flatMap fun clause => if isSuffix clause then clause.getArgs else #[clause]
  return (#[mkNullNode own] ++ clauses ++ declaration.getArgs.extract (at_ + 1)).filterMap
    fun piece => return (← startOf piece, ← stopOf piece)

def firstWords (env : Environment) (category : Name) : List String :=
  (Parser.getCategory (Parser.parserExtension.getState env).categories category).elim []
    (·.tables.leadingTable.toList.map (·.1.toString (escape := false)))

structure Span where
  start : Nat
  first : Nat
  broken : Bool
  named : Bool
  /-- Its declarations, each with its first byte: itself, or those inside `mutual`. -/
  declared : Array (Nat × Json)

/-- With `word?`, only the declarations whose name ends in it, and what an edit needs of them. -/
def spanOf (map : FileMap) (parsed : Parsed) (state : Command.State) (word? : Option String) : Span :=
  let main := (parts parsed.stx).getLast!
  let isMutual := main.isOfKind ``Parser.Command.mutual
  let members := (if isMutual then main[1].getArgs else #[parsed.stx]).map fun member =>
    (member, shapeOf member state.scopes.head!)
  let declared := members.filterMap fun (member, shape) => do
    guard (shape.declares && word?.all (· == lastWord shape.name))
    let first := (startOf member).getD 0
    let found := shape.describe map first
    if word?.isNone then return (first, found)
    return (first, found.mergeObj (json% {
      pieces: $(piecesOf (parts member).getLast![1]), commands: $(firstWords state.env `command),
      tactics: $(firstWords state.env `tactic ++ firstWords state.env `term) }))
  { parsed with
    declared, broken := parsed.next.recovering || (isMutual && !members.all (·.2.declares))
    named := !parsed.shape.name.isAnonymous }

open Parser.Command in
def isScoping (stx : Syntax) : Bool :=
  [``«namespace», ``«section», ``«end», ``«open», ``«set_option»].contains stx.getKind

open Parser.Command in
/-- It adds no syntax and opens no scope, so it matters to the parser only through later commands. -/
partial def canWait (stx : Syntax) : Bool :=
  if stx.isOfKind ``«in» then (isScoping stx[0] || canWait stx[0]) && canWait stx[2]
  else if stx.isOfKind ``«mutual» then stx[1].getArgs.all canWait
  else [``declaration, ``«attribute», ``«variable», ``«universe», ``«include», ``«omit»,
      ``moduleDoc, ``«deriving», ``grindPattern].contains stx.getKind &&
    (collect stx (·.isOfKind ``Parser.Term.attrInstance)).all fun given =>
      (firstToken given[1]).any safeAttributes.contains

/-- The spans of the commands that a document has not elaborated. No tactic or theorem runs.

Definitions are passed over, until something follows that may need them: any command that could add
syntax, or an error. It then goes back to the first of them, and elaborates up to that place. -/
def skim (r : Request) (doc : Document) (word? : Option String) : IO (Array Span) := do
  let mut spans := #[]
  let mut (state, at_) := ((doc.stage doc.entries.size).state, doc.parserAt doc.entries.size)
  let mut passed? : Option (Nat × Command.State × Parser.ModuleParserState) := none
  let mut needed := 0
  while !doc.complete do
    r.job.check
    let parsed ← parse doc.input state at_
    spans := spans.push (spanOf doc.input.fileMap parsed state word?)
    let mut doubtful := !parsed.notes.isEmpty
    let role := parsed.shape.role
    if role matches .terminal | .theorem | .example | .query then pure ()
    else if needed ≤ parsed.start && canWait parsed.stx then
      passed? := passed? <|> some (spans.size - 1, state, at_)
    else if passed?.isSome && !isScoping parsed.stx then doubtful := true
    else
      -- Later syntax depends on notation, which depends on names, but never on a tactic proof.
      let stx ← parsed.stx.replaceM fun stx => pure <|
        if parsed.shape.declares && stx.isOfKind ``Parser.Term.byTactic
        then some (mkNode ``Parser.Term.sorry #[mkAtom "sorry"]).raw else none
      let run ← r.run doc.input { parsed with stx } state
      if passed?.isSome && !doubtful then doubtful := (← IO.wait run.outcome).all (!·.notes.isEmpty)
      state := run.after
    if let some (size, before, from_) := passed?.filter fun _ => doubtful then
      (spans, state, at_) := (spans.shrink size, before, from_)
      (passed?, needed) := (none, parsed.start + 1)
    else if role == .terminal then break
    else at_ := parsed.next
  return spans

/-- The declarations, or those that could have the request's `name`. It also works on a text whose
check does not end. One is `sound` if no syntax error, in it or just after it, can hide its end. -/
def declarations (r : Request) : IO Json := do
  let (old, input, edit?) ← r.change
  -- The edit that follows needs a replay anyway.
  let old ← if edit?.isNone && old.build?.isSome && !old.complete then r.document else pure old
  let doc : Document := { old.take (old.untouched edit?) with input }
  let doc ← if doc.entries.isEmpty then pure { doc with opening := ← r.open input } else pure doc
  let word? := (r.get? String "name").map (lastWord ·.toName)
  let known ← doc.entries.mapIdxM fun i entry => do
    let { start, first, shape, .. } := entry
    if !shape.declares || word? == some (lastWord shape.name) then
      return spanOf input.fileMap (← doc.parse i) (doc.stage i).state word?
    return { start, first, broken := entry.recovering, named := !shape.name.isAnonymous
             declared := if word?.isNone then #[(first, shape.describe input.fileMap first)] else #[] : Span }
  let spans := known ++ (← skim r doc word?)
  let sound (i : Nat) (span : Span) := Id.run do
    for next in spans[i + 1:] do
      if next.start < next.first then return false
      if columnAt doc next.first ≤ columnAt doc span.first then break
      -- Anything else that is indented may be a remnant of the proof.
      if next.broken then return false
      if next.named then break
    return !span.broken
  let found := spans.zipIdx.flatMap fun (span, i) =>
    span.declared.map fun (first, declared) =>
      let previous := if span.first < first || i == 0 then span.start else (spans[i - 1]?.getD span).first
      declared.mergeObj (json% { sound: $(sound i span), lead: $((previous, first)) })
  return json% { declarations: $found }

builtin_initialize addOperation "declarations" declarations

end Worker.Outline
