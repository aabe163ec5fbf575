import Core.Session
/-! Where a compiled file has `sorry`, and which declarations rest on one in another file. -/
open Lean

namespace Worker.Builds

/-- Each `sorry` with its declaration. Line 0 is for one that has no place in this module. -/
def sorries (request : Json) : IO Json := do
  let olean ← IO.ofExcept (request.getObjValAs? System.FilePath "olean")
  let module ← IO.ofExcept (request.getObjValAs? Name "name")
  let data ← if ← (OLeanLevel.private.adjustFileName olean).pathExists then readPrivatePart olean
    else (·.1) <$> readModuleData olean
  let found ← IO.mkRef #[]
  for info in data.constants do
    let parts := (privateToUserName info.name).components.takeWhile (!·.isInternalDetail)
    let name := parts.foldl Name.appendCore .anonymous
    for term in (info.type :: (valueOf info).toList).filter (·.hasSorry) do
      term.forEach' fun e => do
        if e.isSorry then
          let place? := ((Meta.isLabeledSorry? e).bind (·.module?)).filter (·.module == module)
          let (line, column) := place?.elim (0, 0) fun place => (place.range.pos.line, place.range.pos.column + 1)
          found.modify (·.push (json% { name: $name, line: $line, column: $column }))
        return !e.isSorry
  return toJson (← found.get)

/-- The declarations with no `sorry` or error of their own that rest on a `sorry` in the request's
`modules`, each with the imported constant through which it does. -/
def restsOn (r : Request) : IO Json := do
  let doc ← r.document
  let modules ← r.get (Array Name) "modules"
  let suspect := r.env.header.modules.map (modules.contains ·.module)
  let imported (name : Name) := (r.env.getModuleIdxFor? name).elim (r.overlay.axioms.contains name) (suspect[·.toNat]!)
  inScope (Elab.Command.mkState r.env) do
    let mut through : Std.HashMap Name (Option Name) := {}
    let mut found := #[]
    for entry in doc.entries do
      for name in entry.result.cites do
        if !through.contains name && imported name then
          through := through.insert name (if (← r.axiomsOf name).contains ``sorryAx then some name else none)
      let some cause := entry.result.cites.findSome? (through.getD · none) | continue
      through := entry.result.names.foldl (·.insert · (some cause)) through
      if !entry.result.names.isEmpty && !entry.result.hasSorry && !entry.failed then
        let name := if entry.shape.name.isAnonymous then s!"line {entry.line}" else entry.shape.name.toString
        found := found.push (json% { name: $name, line: $(entry.line), through: $(privateToUserName cause) })
    return toJson found

end Worker.Builds
