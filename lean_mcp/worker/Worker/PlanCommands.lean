import Worker.ExportSyntax
import Worker.Fresh
/-! The `commands` operation: how a text divides into commands. No theorem is elaborated.
`lean_mcp/problems/plan_text.py` has the shape of the reply. -/
open Lean Elab

namespace Worker.Plan

/-- Offsets count from `base`. -/
def describe (base : Nat) (parsed : Parsed) (before after : Command.State) : Json :=
  let { stx, shape, .. } := parsed
  let main := (parts stx).getLast!
  let start := parsed.first - base
  let nodes := Export.nodesOf stx
  let body := (main[1].getArgs.find? isBody).elim #[] (Export.nodesOf · |>.filterMap Export.tokenOf)
  let role := match shape.role with
    | .theorem => "theorem" | .declaration => "definition" | .example | .query => "query"
    | _ => "other"
  json% {
    role: $role, kind: $(main.getKind),
    name: $(if shape.name.isAnonymous then "" else shape.name.toString),
    start: $start, head: $(start + shape.head), body: $(start + shape.body),
    stop: $(start + shape.size),
    stub: $(body == #[":=", "sorry"] || body == #[":=", "by", "sorry"]),
    attributes: $(shape.hasAttributes),
    "local": $(nodes.any (·.isOfKind ``Parser.Term.local)), words: $(shape.traits.words.toArray),
    depth: $(before.scopes.length - 1), scopes: $(after.scopes.dropLast.map (·.header)) }

/-- The commands of the request's `code`, as they read after its text. The code's own header is set
aside. With no `code`, those of the text. -/
def commands (r : Request) : IO Json := do
  let code? := r.get? String "code"
  let code := code?.getD r.text
  let (header, _, _) ← Parser.parseHeader (Parser.mkInputContext code "<input>")
  let headerEnd := (stopOf header).getD 0
  let base := if code?.isSome then r.text.utf8ByteSize else 0
  let text := if code?.isNone then code else
    r.text.pushn ' ' headerEnd ++ slice code headerEnd code.utf8ByteSize
  let seen ← IO.mkRef #[]
  let file ← { r with text }.elaborateWith fun parsed state => do
    seen.modify (·.push (parsed, state))
    -- Later syntax depends on notation, which depends on names, but never on a tactic proof.
    match parsed.shape.role with
    | .theorem | .example | .query | .terminal => pure mkNullNode
    | .declaration => parsed.stx.replaceM fun stx => pure <|
        if stx.isOfKind ``Parser.Term.byTactic then (mkNode ``Parser.Term.sorry #[mkAtom "sorry"]).raw
        else none
    | .other => pure parsed.stx
  let found := ((← seen.get).zip file.commands).filterMap fun ((parsed, before), _, after) =>
    if parsed.first < base || parsed.shape.size == 0 then none
    else some (describe base parsed before after)
  return json% {
    header_end: $headerEnd, commands: $found, broken: $((← seen.get).any (!·.1.notes.isEmpty)),
    imports: $((HeaderSyntax.imports header (includeInit := false)).map (·.module)) }

end Worker.Plan
