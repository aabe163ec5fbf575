import Core.Compat
/-! What has changed in the project's modules since the compiled files that this process imported.

Only proofs may have changed, and theorems may have come or gone. New theorems are laid over the
imports. A command that could observe the rest makes the request fail: see `Request.trust`. -/
open Lean

namespace Worker

/-- How the text of one module differs from its compiled file. -/
structure Patch where
  module : Name
  /-- A compiled file with the statements of the `added` theorems. -/
  file : Option String := none
  added : Array Name := #[]
  «protected» : Array Name := #[]
  /-- Theorems that were deleted or restated. The imports still have them as they were. -/
  removed : Array Name := #[]
  /-- Each new or changed proof, with the axioms that it rests on. -/
  proofs : Array (Name × Array Name) := #[]
  deriving FromJson, ToJson, BEq

/-- With no `modules`, the imports are exactly what Lake would build. -/
structure Changes where
  patches : Array Patch := #[]
  /-- The modules whose compiled files may hold other proofs than their texts, or rest on such. -/
  modules : Array Name := #[]
  /-- The axioms that their compiled files list may be out of date. -/
  staleAxioms : Bool := false
  deriving FromJson, BEq, Inhabited

structure NewTheorem extends TheoremVal where
  module : Name
  isProtected : Bool
  exported : Bool

structure Overlay extends Changes where
  /-- Those that the text can see. -/
  theorems : Array NewTheorem := #[]
  axioms : NameMap (Array Name) := {}

def Overlay.moduleOf? (overlay : Overlay) (name : Name) : Option Name :=
  (overlay.theorems.find? (·.name == name)).map (·.module)

def Overlay.read (changes : Changes) (imports : Environment) : IO Overlay := do
  -- A `module` may have names of its own that a module which it cannot see has too.
  let seen := changes.patches.filterMap fun patch =>
    ((imports.header.modules.find? (·.module == patch.module)).filter hasData).map (patch, ·)
  let theorems ← seen.flatMapM fun (patch, imported) => do
    let some file := patch.file | return #[]
    return (← readModuleData file).1.constants.filterMap fun
      | .thmInfo info => some {
          toTheoremVal := info, module := patch.module, exported := imported.isExported
          isProtected := patch.protected.contains info.name }
      | _ => none
  let axioms := (seen.flatMap (·.1.proofs)).foldl (fun all (name, used) => all.insert name used) {}
  return { toChanges := changes, theorems, axioms }

/-- Another process has checked it. -/
def addChecked (declaration : Declaration) : CoreM Unit :=
  withOptions (·.setBool `debug.skipKernelTC true |>.setBool `warn.sorry false |>.setBool `Elab.async false)
    (addDecl declaration)

def NewTheorem.addTo (new : NewTheorem) (env : Environment) : IO Environment := do
  let async ← env.addConstAsync new.name .thm (if new.exported then some .axiom else none)
  let (_, inner) ← (addChecked (.thmDecl new.toTheoremVal)).toIO
    { fileName := "", fileMap := default } { env := async.asyncEnv }
  async.commitCheckEnv inner.env
  return if new.isProtected then addProtected async.mainEnv new.name else async.mainEnv

initialize knownSupports : IO.Ref (Changes × NameMap NameSet) ← IO.mkRef ({}, {})

/-- The axioms and the patched theorems that an imported constant rests on. A `module` sees no
imported proof, so there it is only what the compiled files list. -/
partial def Overlay.supports (overlay : Overlay) (names : Array Name) : CoreM NameSet := do
  let env ← getEnv
  let rec all (names : Array Name) : StateRefT (NameMap NameSet) CoreM NameSet :=
    names.foldlM (init := {}) fun found name => do
      if let some known := (← get).find? name then return known.foldl (·.insert ·) found
      let setOf (names : Array Name) : NameSet := names.foldl (·.insert ·) {}
      let module? := (env.getModuleIdxFor? name).map (env.header.modules[·.toNat]!.module)
      let own ← match overlay.axioms.find? name, module?, env.toKernelEnv.find? name with
        | some axioms, _, _ => pure (setOf (axioms.push name))
        | _, some module, some info =>
          if env.header.isModule || !overlay.modules.contains module || info matches .axiomInfo _ then
            setOf <$> collectAxioms name
          else
            modify (·.insert name {})
            all (usedBy info)
        | _, _, _ => return found
      modify (·.insert name own)
      return own.foldl (·.insert ·) found
  let (changes, known) ← knownSupports.get
  let (found, known) ← (all names).run (if changes == overlay.toChanges then known else {})
  knownSupports.set (overlay.toChanges, known)
  return found

end Worker
