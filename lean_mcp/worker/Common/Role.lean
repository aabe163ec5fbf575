import Lean
/-! What kind of command some syntax is, and what it declares. -/
open Lean Elab Parser

namespace Worker

inductive Role | «theorem» | «example» | declaration | query | terminal | other
  deriving BEq, Inhabited

partial def firstToken : Syntax → Option String
  | .atom _ text => text
  | .ident _ _ name _ => name.toString
  | .node _ _ args => args.findSome? firstToken
  | .missing => none

def isBody (stx : Syntax) : Bool :=
  [``Command.declValSimple, ``Command.declValEqns, ``Command.whereStructInst].contains stx.getKind

/-- The commands that `a in b` is made of, in order. -/
partial def parts (stx : Syntax) : List Syntax :=
  if stx.isOfKind ``Command.in then parts stx[0] ++ parts stx[2] else [stx]

def declaredName (declaration : Syntax) (scope : Command.Scope) : Name :=
  match declaration.getArgs.findSome? fun arg =>
    (arg :: arg.getArgs.toList).find? (·.isOfKind ``Command.declId) with
  | none => .anonymous
  | some id =>
    let name := id[0].getId
    if name.getRoot == `_root_ then name.replacePrefix `_root_ .anonymous
    else scope.currNamespace ++ name

def isDeclaration (part : Syntax) : Bool := part[0].isOfKind ``Command.declModifiers

def roleOf (stx : Syntax) : Role :=
  let main := (parts stx).getLast!
  if isTerminalCommand stx then .terminal
  else if !isDeclaration main then (if (firstToken main).any (·.front == '#') then .query else .other)
  else match firstToken main[1] with
    | some "theorem" | some "lemma" => .theorem
    | some "example" => .example
    | _ => .declaration

end Worker
