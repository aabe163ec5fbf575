import Core.Request
/-! Loading the optional parts, which are in `Parts/`. Each is a shared library, built apart from this
program. Its initializer adds its operations. `engine/parts.py` says which request needs which.

A part has a namespace of its own, since of two functions with one name the loader keeps the first. -/
open Lean Elab

namespace Worker

inductive Operation
  /-- It can run in a process that has imported nothing. -/
  | plain (run : Json → IO Json)
  | onImports (run : Request → IO Json)

initialize operations : IO.Ref (Std.HashMap String Operation) ← IO.mkRef {}

/-- What this process has imported, with the options. A part may fill it from a snapshot. -/
initialize imported : IO.Ref (Option (Environment × Options)) ← IO.mkRef none

def addOperation (name : String) (run : Request → IO Json) : IO Unit :=
  operations.modify (·.insert name (.onImports run))

def addPlainOperation (name : String) (run : Json → IO Json) : IO Unit :=
  operations.modify (·.insert name (.plain run))

/-- The last of the `libraries` is the part. It needs those before it, and initializes them. -/
def loadPart (request : Json) : IO Json := do
  let libraries ← IO.ofExcept (request.getObjValAs? (Array System.FilePath) "libraries")
  libraries.pop.forM (loadDynlib ·)
  libraries.back?.forM (loadPlugin ·)
  return .mkObj []

/-- Lean reads its table of built-in tactics when it imports, which may be before a part is loaded.
So one entry there stands for all the tactics of parts, which are here by their syntax kinds. -/
initialize partTactics : IO.Ref (List (Name × Tactic.Tactic)) ← IO.mkRef []

def addTactic (kind : Name) (run : Tactic.Tactic) : IO Unit := partTactics.modify ((kind, run) :: ·)

/-- Syntax that runs a tactic of `addTactic`. -/
def partTactic (kind : Name) (arguments : Array Syntax) : Syntax :=
  mkNode `leanMcp.part #[mkNode kind arguments]

def registerPartTactics : IO Unit := registerTactic `leanMcp.part fun stx => do
  let some run := (← partTactics.get).lookup stx[0].getKind | throwUnsupportedSyntax
  run stx[0]

end Worker
