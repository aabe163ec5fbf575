import Core.Place
import Core.Session
/-! Parsing and elaborating a command with some text pasted into it. The document is left alone. -/
open Lean Elab

namespace Worker

/-- The nodes that are not within a range of bytes, with offsets that do not depend on its length.
An end that lies strictly inside the range has no offset. -/
def around (stx : Syntax) (start stop : Nat) : Array (Name × Option Nat × Option Nat) :=
  let tokens := collect stx fun part => (part.isAtom || part.isIdent) && startsIn start stop part
  let (first, last) := (tokens[0]?.bind startOf, tokens.back?.bind stopOf)
  let offset (byte : Nat) : Option Nat :=
    if stop ≤ byte then some (byte - (stop - start))
    else if byte < start then some byte
    else if first == byte || last == byte || byte == start then some start else none
  (collect stx (!·.isOfKind nullKind)).filterMap fun node => do
    let (a, b) := (← startOf node, ← stopOf node)
    guard (a < start || stop < b)
    return (node.getKind, offset a, offset b)

/-- Puts the request's `paste` over the bytes `over`. `fits` is false if the text does not parse
there, or if it changes how the text around it parses. `spreads` says that only a check of the whole
text is certain: later commands could see the difference, or the run could see a state's drift. -/
def paste (r : Request) : IO Json := do
  let text ← r.get String "paste"
  let (start, stop) ← r.get (Nat × Nat) "over"
  let doc ← r.document
  let i := doc.indexAt start
  let old ← doc.parse i
  let input := splice doc.input start stop text
  let read (doc : Document) := parse input (doc.stage i).state (doc.parserAt i)
  let parsed ← read doc
  let stop' := start + text.utf8ByteSize
  let fits := if !old.notes.isEmpty then stop' ≤ parsed.next.pos.byteIdx else
    parsed.notes.isEmpty && parsed.next.pos.byteIdx + stop == old.next.pos.byteIdx + stop'
      && around parsed.stx start stop' == around old.stx start stop
  unless fits do return json% { fits: false }
  let doc ← r.prepare doc i parsed.shape.traits
  let some entry := doc.entries[i]? | throw (.userError "no command there")
  let state := (doc.stage i).state
  let usable (live : Live) := address live.before == address state.env && live.first == parsed.first
  let run ← r.run input parsed state (entry.live?.filter usable <|> (← lastTry.get).filter usable)
    (plugins := (doc.stage i).plugins) (shortcuts := .steps)
  let some outcome ← IO.wait run.outcome | throw (.userError "the declaration did not finish")
  r.trust #[outcome]
  let signature (state : Command.State) (name : Name) :=
    (state.env.toKernelEnv.find? name).map fun info => (info.levelParams, info.type)
  let changed (name : Name) := !(privateToUserName name).isInternalDetail
    && signature entry.after.state name != signature run.after name
  -- `dsimp` uses a theorem only while its proof is spelled `rfl`.
  let wasRfl := slice doc.text start stop == "rfl"
    && (old.stx.find? fun body => isBody body && startOf body[1] == start).isSome
  -- After a syntax error, the command may end elsewhere.
  let spreads := parsed.shape.role == .other || wasRfl || !old.notes.isEmpty
    || entry.result.names.any changed || !outcome.ignores (doc.stage i).drift
  return json% { fits: true, spreads: $spreads,
                 command: $(report parsed.line parsed.shape.name parsed.notes outcome) }

end Worker
