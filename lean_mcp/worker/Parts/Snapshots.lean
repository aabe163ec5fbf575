import Core.Parts
import Core.Session
import Snapshots.Image
/-! Saving the imports or a document to a file, and starting from such a file.

Nothing here checks that a file fits this process. `engine/snapshots.py` does that, and
`docs/internals/snapshots.md` has the rules. -/
open Lean Elab

namespace Worker.Snapshots

/-- If the imports came from a snapshot: its region, after those of the files that it points into. -/
initialize restoredRegions : IO.Ref (Option (Array CompactedRegion)) ← IO.mkRef none

/-- By checksum. A file can be mapped at its own address only once. -/
initialize restoredDocuments : IO.Ref (Std.HashMap String Document) ← IO.mkRef {}

def field (α) [FromJson α] (request : Json) (key : String) : IO α :=
  IO.ofExcept (request.getObjValAs? α key)

def imports : IO (Environment × Options) := do
  (← imported.get).getDM (throw (.userError "nothing is imported"))

def regions : IO (Array CompactedRegion) := do
  return (← restoredRegions.get).getD (← imports).1.header.regions

/-- Whether a function makes mutable state. With `deep`, so may the helpers that it has outside the
known libraries. -/
def makesState (env : Environment) (code : Name) (deep : Bool) : Bool := Id.run do
  let mut seen : NameHashSet := {}
  let mut todo := #[code]
  while let some name := todo.back? do
    todo := todo.pop
    if seen.contains name then continue
    seen := seen.insert name
    let .body calls _ _ := compiledCode env name | continue
    if calls.any (·.components.any [`mkRef, `Mutex, `BaseMutex, `DeclCache, `DiscrTreeCache].contains) then
      return true
    if deep then todo := todo ++ calls.filter fun call => !isKnownModule (moduleOf env call)
  return false

/-- An initializer outside the known libraries that makes mutable state. A new process runs it again,
but would lack what the import and the commands have put there. -/
def statefulInitializer? (env : Environment) : Option Name :=
  if_declared% Lean.runInitAttrsForModules then
    env.header.modules.zipIdx.findSome? fun (imported, i) => do
      guard !(isKnownModule imported.module)
      let entries := regularInitAttr.ext.getModuleEntries env i ++ regularInitAttr.ext.getModuleIREntries env i
      entries.findSome? fun (name, code) => do
        -- One without a value registers handlers, whose references last only as long as a call.
        guard <| if code.isAnonymous then makesState env name false else makesState env code true
        return name
  else none

/-- Whether the command is one that texts use to change the process's state, such as its linters. -/
def mayChangeProcess (entry : Entry) : Bool :=
  entry.shape.traits.runs && entry.shape.traits.words.toList.any fun word =>
    ["runCmd", "runElab", "runMeta", "runTac", "byElab"].contains word
      || !entry.shape.declares && (["eval", "evalBang"].contains word
        || word.startsWith "command#allow_unused_tactic")

/-- The leading commands whose results a new process can take over. What a volatile command has read
may be a secret by then. A text that does not import Lean's own code has no state to change. -/
def lasting (doc : Document) (imports : Environment) : Document :=
  let doc := doc.take (doc.untouched none)
  if !imports.header.modules.any (·.module.getRoot == `Lean) then doc
  else doc.take ((doc.entries.findIdx? mayChangeProcess).getD doc.entries.size)

/-- Starts to write the document `name`, or else the imports, to `path`. `path.ended` appears
at the end, also after a failure. -/
unsafe def save (request : Json) : IO Json := do
  let file ← field System.FilePath request "path"
  let limit ← field Nat request "objects"
  let write : IO Unit := do
    let (env, options) ← imports
    if let some name := statefulInitializer? env then throw (.userError s!"{name} has mutable state")
    match request.getObjValAs? String "name" with
    | .error _ => writeImage file (env, options) (← regions) limit
    | .ok name =>
      let some doc := (← documents.get)[name]? | throw (.userError s!"no document {name}")
      writeImage file (lasting doc env) (← regions) limit
  inFork (← field Nat request "seconds").toUInt32 write
    (IO.FS.writeFile (file.addExtension "ended") "")
  return .mkObj []

/-- Maps the files of the imports. A later part of a module points into its earlier ones. -/
unsafe def mapFiles (files : Array System.FilePath) : IO (Array CompactedRegion) := do
  let mut (regions, parts) := (#[], #[])
  for file in files do
    if file.extension == some "olean" || file.extension == some "sig" then parts := #[]
    let (_, region) ← readRegion ModuleData file parts
    (regions, parts) := (regions.push region, parts.push region)
  return regions

/-- Takes the place of an import. After a failure, the process is of no more use. -/
unsafe def restoreImports (request : Json) : IO Json := do
  let regions ← mapFiles (← field _ request "files")
  let ((env, options), region) ← readImage (Environment × Options) (← field _ request "path") regions
  enableInitializersExecution
  withImporting <| if_declared% Lean.runInitAttrsForModules
    then runInitAttrsForModules env (.range env.header.modules.size) options else pure ()
  restoredRegions.set (regions.push region)
  imported.set (env, options)
  return .mkObj []

unsafe def restoreDocument (request : Json) : IO Json := do
  let checksum ← field String request "checksum"
  let doc ← (← restoredDocuments.get)[checksum]?.getDM do
    return (← readImage Document (← field _ request "path") (← regions)).1
  restoredDocuments.modify (·.insert checksum doc)
  let name ← field String request "name"
  documents.modify (·.insert name doc)
  return json% { text: $(doc.text) }

builtin_initialize
  addPlainOperation "saveSnapshot" (unsafe save)
  addPlainOperation "restoreImports" (unsafe restoreImports)
  addPlainOperation "restoreDocument" (unsafe restoreDocument)

end Worker.Snapshots
