module
public import Lean.Environment
import all Lean.Environment
/-! The uses of Lean's private data. They are apart from `Compat` since they need `import all`. -/
open Lean

/-- The imports under another module name. Lemmas that Lean derives on demand for imported
definitions are cached with names private to the module, so each name needs a cache of its own. -/
public def Worker.asModule (env : Environment) (name : Name) : BaseIO Environment := do
  let realizeMapRef ← IO.mkRef {}
  let importRealizationCtx? := env.importRealizationCtx?.map ({ · with realizeMapRef })
  return { env with importRealizationCtx? }.setMainModule name

/-- The constants of the current file so far, in order, without those made inside a proof. -/
public def Worker.outerConstants (env : Environment) : Array AsyncConstantInfo :=
  (env.asyncConstsMap.private.revList.reverse.map (·.constInfo)).toArray
