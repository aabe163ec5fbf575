import Common.Basic
/-! The nodes and tokens of a parsed command. -/
open Lean

namespace Worker.Export

partial def nodesOf (stx : Syntax) (found : Array Syntax := #[]) : Array Syntax :=
  stx.getArgs.foldl (fun found child => nodesOf child found) (found.push stx)

def tokenOf : Syntax → Option String
  | .atom _ text => text
  | .ident _ _ name _ => if name.isAnonymous then none else name.toString
  | _ => none

/-- Its tokens, up to the body if it is a declaration. -/
def tokensOf (stx : Syntax) : Array String :=
  let bodies := [``Parser.Command.declValSimple, ``Parser.Command.declValEqns,
    ``Parser.Command.whereStructInst]
  (nodesOf stx).takeWhile (!bodies.contains ·.getKind) |>.filterMap tokenOf

/-- The bytes of the term after `:=`. -/
def bodyRange (command : Syntax) : Option (Nat × Nat) := do
  let body := (← command.find? (·.isOfKind ``Parser.Command.declValSimple))[1]
  return (← startOf body, ← stopOf body)

end Worker.Export
