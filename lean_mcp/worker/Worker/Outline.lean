import Worker.Session
/-! Where the commands of a text are. -/
open Lean Elab

namespace Worker

def describe (map : FileMap) (first : Nat) (shape : Shape) : Json :=
  json% { name: $(if shape.name.isAnonymous then "" else shape.name.toString),
          line: $((map.toPosition ⟨first + shape.head⟩).line), head: $(first + shape.head),
          body: $(first + shape.body), "end": $(first + shape.size) }

structure Span where
  start : Nat
  first : Nat
  broken : Bool
  /-- Its declarations: itself, or those inside `mutual`. -/
  declared : Array Json

def declaredIn (map : FileMap) (stx : Syntax) (scope : Command.Scope) : Array Json :=
  let main := (parts stx).getLast!
  (if main.isOfKind ``Parser.Command.mutual then main[1].getArgs else #[stx]).filterMap fun part =>
    let shape := shapeOf part scope
    if shape.declares then describe map ((startOf part).getD 0) shape else none

/-- The spans of the commands that a document has not elaborated. No tactic or theorem runs. -/
def skim (r : Request) (doc : Document) : IO (Array Span) := do
  let mut spans := #[]
  let mut (state, at_) := ((doc.stage doc.entries.size).state, doc.parserAt doc.entries.size)
  while !doc.complete do
    let parsed ← parse doc.input state at_
    let declared := declaredIn doc.input.fileMap parsed.stx state.scopes.head!
    spans := spans.push { parsed with broken := parsed.next.recovering, declared }
    match parsed.shape.role with
    | .terminal => break
    | .theorem | .example | .query => pure ()
    | _ =>
      -- Later syntax depends on notation, which depends on names, but never on a tactic proof.
      let stx ← parsed.stx.replaceM fun stx => pure <|
        if parsed.shape.declares && stx.isOfKind ``Parser.Term.byTactic
        then some (mkNode ``Parser.Term.sorry #[mkAtom "sorry"]).raw else none
      state := (← r.run doc.input { parsed with stx } state).after
    at_ := parsed.next
  return spans

/-- The declarations, or those that could have the request's `name`. It also works on a text whose
check does not end. Where a syntax error hides the end of one, `limit` is the next command. -/
def declarations (r : Request) : IO Json := do
  let (old, input, edit?) ← r.change
  let doc : Document := { old.take (old.untouched edit?) with input }
  let doc ← if doc.entries.isEmpty then pure { doc with opening := ← r.open input } else pure doc
  let word? := (r.get? String "name").map (lastWord ·.toName)
  let known ← doc.entries.mapIdxM fun i entry => do
    let declared ← if !word?.all entry.shape.traits.words.contains then pure #[]
      else if entry.shape.declares then pure #[describe input.fileMap entry.first entry.shape]
      else pure (declaredIn input.fileMap (← doc.parse i).stx entry.after.state.scopes.head!)
    return { entry with broken := entry.recovering, declared : Span }
  let spans := known ++ (← skim r doc)
  let found := spans.zipIdx.flatMap fun (span, i) =>
    if span.declared.size != 1 then span.declared else
    let broken := span.broken || spans[i + 1]?.any fun next => next.start < next.first
    let next? := (spans.extract (i + 1)).find? (columnAt doc ·.first ≤ columnAt doc span.first)
    let limit := if broken then some (next?.elim input.endPos.byteIdx (·.first)) else none
    span.declared.map (·.setObjVal! "limit" (toJson limit))
  return json% { declarations: $found }

/-- The byte at which to cut the text so that it keeps the commands that end before `line`. -/
def cut (r : Request) : IO Json := do
  let doc ← r.document
  let byte := doc.byteAt (← r.get Nat "line")
  let next? := doc.entries.find? fun entry =>
    entry.first + entry.shape.size > byte || entry.shape.role == .terminal
  return json% { byte: $(next?.elim (doc.parserAt doc.entries.size).pos.byteIdx (·.start)) }

end Worker
