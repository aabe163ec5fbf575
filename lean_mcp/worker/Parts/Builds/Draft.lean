import Core.Session
/-! What importers need of a document: a patch over its last compiled file, or else a new one. -/
open Lean Elab

namespace Worker.Builds

structure Difference where
  drift : Drift := {}
  /-- Theorems with another proof, in the old version and in the new. -/
  changed : Array (Entry × Entry) := #[]
  added : Array Entry := #[]
  removed : Array Entry := #[]

def textOf (doc : Document) (entry : Entry) (size : Nat) : String :=
  slice doc.text entry.first (entry.first + size)

/-- The commands that can leave something behind for an importer. -/
def exporting (doc : Document) : Array (Entry × Stage) :=
  doc.entries.zipIdx.filterMap fun (entry, i) => do
    let text := textOf doc entry entry.shape.size
    let silent := entry.shape.contained && entry.result.names.isEmpty && (entry.shape.role == .example
      || entry.shape.role == .query && (!entry.reads || text.startsWith "#print "))
    guard (!silent && entry.shape.role != .terminal)
    return (entry, doc.stage i)

def statementOf (entry : Entry) : ConstantVal := entry.result.statement?.getD default

def sharesDefinition (entry : Entry) : Bool :=
  entry.shape.role == .theorem && entry.result.names.any fun name =>
    (entry.after.state.env.toKernelEnv.find? name).any (isShared entry.shape.name)

/-- The added theorems that importers get. They see no private one, and still have the old version of
a restated one. -/
def Difference.visible (found : Difference) : Array Entry :=
  found.added.filter fun entry =>
    !isPrivateName (statementOf entry).name && !found.removed.any (·.shape.name == entry.shape.name)

/-- Whether importers could tell nothing more of it than a patch says. -/
def Difference.fitsPatch (found : Difference) (new : Document) : Bool :=
  let moved := (found.added ++ found.removed).map (statementOf · |>.name)
  let visible := found.visible.map (statementOf · |>.name)
  -- A `module` exports a namespace only while it has something public in it.
  let staying := new.entries.flatMap (·.result.names) |>.filter fun name => !moved.any (·.isPrefixOf name)
  let keepsNamespace (name : Name) := !new.opening.state.env.header.isModule || isPrivateName name
    || name.getPrefix.isAnonymous || staying.any name.getPrefix.isPrefixOf
  found.drift.names.length ≤ maxDrift && moved.all keepsNamespace
    && !(found.added ++ found.removed ++ found.changed.flatMap fun (a, b) => #[a, b]).any sharesDefinition
    && found.added.all (fun a => found.removed.all fun b =>
      a.shape.name != b.shape.name || (statementOf a).name == (statementOf b).name)
    && found.visible.all fun entry =>
      (statementOf entry).type.getUsedConstants.all fun used => !moved.contains used || visible.contains used

/-- Lines up two versions by the rules of reuse. `none` if more than theorems differ. -/
def difference (old new : Document) : Option Difference := do
  let before := exporting old
  let mut found : Difference := {}
  let mut cursor := 0
  let remove (found : Difference) (gone : Entry × Stage) : Option Difference :=
    return { found with drift := found.drift.add (← gone.1.footprint? gone.2), removed := found.removed.push gone.1 }
  for (entry, stage) in exporting new do
    let same (size : Shape → Nat) (was : Entry) := entry.shape.role == was.shape.role
      && textOf old was (size was.shape) == textOf new entry (size entry.shape)
    match (before.extract cursor (cursor + maxDrift)).findIdx? (same (·.body) ·.1) with
    | none =>
      found := { found with drift := found.drift.add (← entry.footprint? stage), added := found.added.push entry }
    | some skipped =>
      found ← (before.extract cursor (cursor + skipped)).foldlM remove found
      let (was, _) ← before[cursor + skipped]?
      cursor := cursor + skipped + 1
      let place (doc : Document) (entry : Entry) := doc.input.fileMap.toPosition ⟨entry.first⟩
      let moved := place old was != place new entry
      let drift := found.drift.add { proofs := moved }
      if same (·.size) was && columnAt old was.first == columnAt new entry.first && was.result.ignores drift
          && !was.result.volatile && !(moved && was.result.embedsPosition) then
        found := { found with drift }
      else
        guard (entry.sameStatement was drift)
        found := { found with drift := drift.add { proofs := true }, changed := found.changed.push (was, entry) }
  found ← (before.extract cursor).foldlM remove found
  guard (found.fitsPatch new)
  return found

def scratchFile (name : String) : IO System.FilePath :=
  return System.FilePath.mk ((← IO.getEnv "TMPDIR").getD ".") / name

def patchOf (r : Request) (old new : Document) (found : Difference) : IO Json := do
  let axioms (doc : Document) (entry : Entry) : IO (Array Name) := do
    let used ← inScope (doc.stage doc.entries.size).state (doc.axioms r doc.entries.size #[(statementOf entry).name])
    return used.toArray.map (·.1)
  let proofs ← (found.changed.map (·.2) ++ found.added).mapM fun entry =>
    return ((statementOf entry).name, ← axioms new entry)
  let removed := found.removed.map (·.shape.name)
  let visible := found.visible
  let restated := found.added.filter (removed.contains ·.shape.name)
  let constants := visible.map fun entry =>
    let statement := statementOf entry
    -- Not a proof. It tells Lean's `collectAxioms` what the real one rests on.
    let value := mkAppN (mkConst ``True.intro) (((proofs.toList.lookup statement.name).getD #[]).map mkConst)
    ConstantInfo.thmInfo { statement with value }
  unless constants.isEmpty do
    saveModuleData (← scratchFile "out.olean") (.mkSimple (← r.get String "output"))
      { (default : ModuleData) with constants }
  let patch : Patch := {
    module := r.env.mainModule, added := constants.map (·.name), removed, proofs
    «protected» := (visible.filter fun entry => isProtected entry.after.state.env entry.shape.name).map (·.shape.name) }
  let sameAxioms ← pure (r.env.header.isModule && restated.isEmpty) <&&>
    (found.changed.zip proofs).allM fun ((was, _), _, now) => return (← axioms old was) == now
  let fingerprint (entry : Entry) := s!"{hash (statementOf entry).type} {hash (textOf new entry entry.shape.body)}"
  return json% { patch: $patch, sameAxioms: $sameAxioms, statements: $(visible.map fingerprint) }

/-- Writes the compiled file, with `sorry` for each proof that failed. -/
def draftOf (r : Request) (doc : Document) : IO Json := do
  let replays := r.get? Bool "whole" != some true && !doc.entries.any sharesDefinition
  let rebuilt ← doc.rebuild r doc.entries.size fun drift => replays && !drift.proofs && drift.names.isEmpty
  let doc ← r.settle rebuilt
  let { state, drift, .. } := doc.stage doc.entries.size
  let file ← scratchFile "out.olean"
  writeModule state.env file
  unless r.overlay.theorems.isEmpty do
    let levels : Array OLeanLevel := if r.env.header.isModule then #[.exported, .server, .private] else #[.private]
    saveModuleDataParts r.env.mainModule <| ← levels.mapM fun level => do
      let data ← mkModuleData state.env level
      let constants := data.constants.filter (r.overlay.moduleOf? ·.name |>.isNone)
      return (if r.env.header.isModule then level.adjustFileName file else file,
              { data with constants, constNames := constants.map (·.name) })
  r.keepOrigin { doc with build? := some { id := ← r.get String "output" } }
  return json% { exact: $(drift.isEmpty) }

/-- Whether an importer finds all that the text declares, with the right statements. -/
def importable (doc : Document) : Bool :=
  doc.opening.notes.all (!·.isError) && doc.entries.all fun entry => match entry.shape.role with
    | .terminal => entry.shape.size == 0
    | .example | .query => true
    | .theorem => !entry.failed || entry.result.statement?.any (!·.type.hasSorry)
    | _ => !entry.failed

/-- Whether a `module` surely exports something else than this compiled file, so that Lake would
build its importers again. -/
def exportsOther (doc : Document) (olean : System.FilePath) : IO Bool := do
  let .ok (data, _) ← (readModuleData olean).toBaseIO | return true
  let env := (doc.stage doc.entries.size).state.env.setExporting true
  let differs (old : ConstantInfo) := (env.find? old.name).any fun new =>
    new.type != old.type || new.value? != old.value?
  let known : NameHashSet := .ofArray data.constNames
  return (data.constants.filter (!·.name.isInternalDetail)).any differs || doc.entries.any fun entry =>
    entry.result.names.contains entry.shape.name && !known.contains entry.shape.name

/-- Checks the text. Given the `build` that importers have, it makes a patch if one will do. -/
def build (r : Request) : IO Json := do
  let doc ← r.document
  let reply := json% { checked: $(← doc.report), importable: $(importable doc) }
  unless importable doc do return reply
  if let some files := (r.get? BuildFiles "build").filter fun _ => r.get? Bool "patch" == some true then
    let origin ← (← r.openBuild files).replayedFor r doc.input
    if let some found := (guard origin.complete *> difference origin doc) then
      return reply.setObjVal! "patched" (← patchOf r origin doc found)
  unless r.get? Bool "draft" == some true do return reply
  if let some files := (r.get? BuildFiles "build").filter fun _ => r.get? Bool "ifOther" == some true then
    unless ← exportsOther doc files.olean do return reply
  return reply.setObjVal! "drafted" (← draftOf r doc)

end Worker.Builds
