import Common.Basic
/-!
Splits a file's imports into trusted modules, which the judge imports itself, and the project's own.
An agent can edit those, so their constants go to the judge as data, like the file's, unless the
problem has pinned their build.
-/
open Lean

namespace Worker.Export

structure Imports where
  trusted : Array Name := #[]
  ownModules : Array Name := #[]
  pinnedModules : Array Name := #[]
  own : Std.HashMap Name ConstantInfo := {}
  seen : NameSet := {}

/-- A process has one header, and is replaced when anything that it imports changes. -/
initialize importsCache : IO.Ref (Option (Array Name × Imports)) ← IO.mkRef none

/-- A `module` sees no proofs in its imports, so then the private part is read from the file. -/
def wholeModule (env : Environment) (module : Name) (file : System.FilePath) : IO ModuleData := do
  if let (false, some index) := (env.header.isModule, env.getModuleIdx? module) then
    return env.header.moduleData[index.toNat]!
  readPrivatePart file

/-- These modules and all that they import. A module comes after its imports in the header. -/
def importedBy (env : Environment) (roots : Array Name) : NameSet :=
  (env.header.moduleNames.zip env.header.moduleData).foldr (init := roots.foldl (·.insert ·) {})
    fun (name, data) all => if all.contains name then data.imports.foldl (·.insert ·.module) all else all

partial def splitImports (env : Environment) (ownFolders : Array String) (pinned : Array Name) :
    IO Imports := do
  if let some (_, known) := (← importsCache.get).filter (·.1 == pinned) then return known
  let covered := importedBy env pinned
  let rec visit (found : Imports) (i : Import) : IO Imports := do
    if found.seen.contains i.module then return found
    let found := { found with seen := found.seen.insert i.module }
    if pinned.contains i.module then return { found with trusted := found.trusted.push i.module }
    if covered.contains i.module then return found
    let file ← findOLean i.module
    unless ownFolders.any (System.FilePath.components · |>.isPrefixOf file.components) do
      return { found with trusted := found.trusted.push i.module }
    let data ← wholeModule env i.module file
    let found ← data.imports.foldlM visit found
    return { found with
      ownModules := found.ownModules.push i.module
      own := data.constants.foldl (fun own c => own.insertIfNew c.name c) found.own }
  let found ← env.header.imports.foldlM visit { pinnedModules := covered.toArray }
  importsCache.set (pinned, found)
  return found

end Worker.Export
