import Common.Role
import Common.Syntax
/-! How a text divides into commands, for plans on both engines. No theorem is elaborated.
`lean_mcp/plans/script.py` has the shape of the reply. -/
open Lean Elab Command

namespace Worker.Plan

def describe (stx : Syntax) (before after : List Scope) : Json :=
  let main := (parts stx).getLast!
  let declaration := if isDeclaration main then main[1] else .missing
  let (start, stop) := ((startOf stx).getD 0, (stopOf stx).getD 0)
  let nodes := Export.nodesOf stx
  let body? := declaration.getArgs.find? isBody
  let proof := body?.elim #[] (Export.nodesOf · |>.filterMap Export.tokenOf)
  let name := declaredName declaration before.head!
  let words := (nodes.filter (·.isIdent)).toList.flatMap (·.getId.components)
  let role := match roleOf stx with
    | .theorem => "theorem" | .declaration => "definition" | .example | .query => "query"
    | _ => "other"
  json% {
    role: $role, kind: $(main.getKind), name: $(if name.isAnonymous then "" else name.toString),
    start: $start, head: $((startOf declaration).getD start),
    body: $((body?.bind startOf).getD stop), stop: $stop,
    stub: $(proof == #[":=", "sorry"] || proof == #[":=", "by", "sorry"]),
    attributes: $(nodes.any (·.isOfKind ``Parser.Term.attrInstance)),
    "local": $(nodes.any (·.isOfKind ``Parser.Term.local)),
    words: $(words.map (·.toString (escape := false))),
    depth: $(before.length - 1), scopes: $(after.dropLast.map (·.header)) }

/-- Its imports are listed, not loaded. -/
def skim (text : String) : CommandElabM Json := do
  let input := Parser.mkInputContext text "<input>"
  let (header, start, _) ← Parser.parseHeader input
  let mut at_ := start
  let mut found := #[]
  let mut broken := false
  repeat
    let before ← get
    let (stx, next, log) := Parser.parseCommand input (parserContext before) at_ {}
    (at_, broken) := (next, broken || log.hasErrors)
    if stx.isOfKind ``Parser.Command.eoi then break
    -- Later syntax depends on notation, which depends on names, but never on a tactic proof.
    if roleOf stx matches .declaration | .other then
      let light ← stx.replaceM fun part => pure <|
        if roleOf stx == .declaration && part.isOfKind ``Parser.Term.byTactic
        then some (mkNode ``Parser.Term.sorry #[mkAtom "sorry"]).raw else none
      try withReader ({ · with fileMap := input.fileMap }) (elabCommand light) catch _ => pure ()
    if (startOf stx).isSome then found := found.push (describe stx before.scopes (← get).scopes)
  return json% {
    header_end: $((stopOf header).getD 0), commands: $found, broken: $broken,
    imports: $((HeaderSyntax.imports header (includeInit := false)).map (·.module)) }

/-- The request's `code` as it reads after its `text`, or with no `code` the text itself. The state
must hold the text's imports and nothing else, and is left as it was. -/
def commands (request : Json) : CommandElabM Json := do
  let field (key : String) := (request.getObjValAs? String key).toOption
  let saved ← get
  try
    modifyScope fun scope => { scope with opts := scope.opts.setBool `Elab.async false }
    let own ← skim ((field "text").getD "")
    (field "code").elim (pure own) skim
  finally set saved

end Worker.Plan
