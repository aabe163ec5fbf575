import Judge.Certificate
import Judge.Compare
import Judge.Decode
import Judge.Project

/-!
The judge: imports trusted modules once, then answers one JSON line with another.

It loads no environment extensions, runs no initializers and elaborates nothing, so no code of a
submission runs here. It reports facts; `safeverify/rules.py` turns them into a verdict.
-/
open Lean Judge

structure Problem where
  data : String
  roles : Array Role
  deriving FromJson

structure Request where
  problem : Problem
  /-- The problem again, with expected answers in its holes. -/
  answered : Array Problem
  submission : String
  bvDecide : Option Bool
  deriving FromJson

def Problem.table (problem : Problem) : Except String Table := do
  let table ← Table.of (← decode problem.data (blanks := true))
  unless table.items.size == problem.roles.size do throw "each locked item needs one role"
  return table

def judge (walk : Walk) (memo : IO.Ref Memo) (line : String) : IO Json := do
  let json ← IO.ofExcept (Json.parse line)
  if let .ok project := json.getObjVal? "project" then
    return ← Project.judge walk (← IO.ofExcept (fromJson? project))
  let request : Request ← IO.ofExcept (fromJson? json)
  let submission ← IO.ofExcept (decode request.submission (blanks := false) >>= Table.of)
  let problem ← IO.ofExcept request.problem.table
  let mut inherited := #[]
  for item in problem.items do
    for name in item.constants do
      unless problem.index.contains name do
        inherited := union inherited (← walk.axioms walk.imports name)
  if nativeConstants.any inherited.contains then
    throw <| .userError "the problem relies on Lean.reduceBool or Lean.reduceNat, which run code"
  let (env, items) ← checkAll walk memo problem submission
  let findings ← IO.ofExcept <| compare ⟨problem, request.problem.roles, submission⟩ env items
  let answered ← IO.ofExcept <| request.answered.mapM fun variant => do
    compare ⟨← variant.table, variant.roles, submission⟩ env items
  return json% {
    items: $items, findings: $findings, answered: $answered,
    certified: $(← if request.bvDecide == some true then certified walk env submission else pure #[]),
    inheritedAxioms: $(inherited.map toString) }

/-- The first line of input lists the modules to import, each as a list of name components. -/
def serve (input output : IO.FS.Handle) : IO Unit := do
  let modules : Array (List String) ← IO.ofExcept (Json.parse (← input.getLine) >>= fromJson?)
  searchPathRef.set (← addSearchPathFromEnv [])
  let imports := modules.map fun parts => { module := parts.foldl .str .anonymous : Import }
  -- At any lower level the theorems of a `module` look like axioms.
  let env ← importModules (imports.push { module := `Init.Prelude }) {} (level := .private)
    (leakEnv := true) (loadExts := false)
  let imported ← IO.mkRef {}
  let memo ← IO.mkRef {}
  let mut remembered := 0
  repeat
    let line ← input.getLine
    if line.isEmpty then break
    let walk := { imports := env.toKernelEnv, imported, submitted := ← IO.mkRef {} : Walk }
    let reply ← try judge walk memo line catch error => pure (json% { error: $(toString error) })
    output.putStrLn reply.compress
    output.flush
    remembered := remembered + line.utf8ByteSize
    if remembered > 16 * 2 ^ 20 then
      remembered := 0
      memo.set {}

def main : List String → IO UInt32
  | [requests, replies] => do
    serve (← IO.FS.Handle.mk requests .read) (← IO.FS.Handle.mk replies .write)
    return 0
  | _ => do
    IO.eprintln "usage: judge REQUESTS REPLIES"
    return 2
