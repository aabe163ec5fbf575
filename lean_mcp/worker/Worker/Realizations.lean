module
public import Lean.Environment
import all Lean.Environment
/-! The one use of Lean's private data. It is apart from `Compat` since it needs `import all`. -/
open Lean

/-- The imports under another module name. Lemmas that Lean derives on demand for imported
definitions are cached with names private to the module, so each name needs a cache of its own. -/
public def Worker.asModule (env : Environment) (name : Name) : BaseIO Environment := do
  let realizeMapRef ← IO.mkRef {}
  let importRealizationCtx? := env.importRealizationCtx?.map ({ · with realizeMapRef })
  return { env with importRealizationCtx? }.setMainModule name
