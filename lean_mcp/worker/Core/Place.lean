import Core.Shape
/-! The tactics written in a command, and which of them a line and column mean. -/
open Lean Elab

namespace Worker

/-- Where a sequence keeps its tactics, which alternate with separators. -/
def stepsIndex? (stx : Syntax) : Option Nat :=
  if stx.isOfKind ``Parser.Tactic.tacticSeq1Indented then some 0
  else if stx.isOfKind ``Parser.Tactic.tacticSeqBracketed then some 1 else none

def convIndex? (stx : Syntax) : Option Nat :=
  if stx.isOfKind ``Parser.Tactic.Conv.convSeq1Indented then some 0
  else if stx.isOfKind ``Parser.Tactic.Conv.convSeqBracketed then some 1 else none

def blocksIn (index? : Syntax → Option Nat) (stx : Syntax) : Array (Array Syntax) :=
  (collect stx (index? · |>.isSome)).map fun seq => seq[(index? seq).getD 0].getSepArgs

def tacticsIn (stx : Syntax) : Array Syntax := (blocksIn stepsIndex? stx).flatten

/-- The steps of each tactic block and `conv` block. -/
def allBlocks : Syntax → Array (Array Syntax) := blocksIn fun stx => stepsIndex? stx <|> convIndex? stx

/-- The tactics on the right of `<;>`. -/
def chainedIn (stx : Syntax) : Array Syntax :=
  (collect stx (·.isOfKind ``Parser.Tactic.«tactic_<;>_»)).map (·[2])

/-- In the order of the text, so a step comes before those nested in it. -/
def stepsIn (stx : Syntax) : Array Syntax :=
  ((allBlocks stx).flatten ++ chainedIn stx).filter (startOf · |>.isSome)
    |>.qsort fun a b => (startOf a).getD 0 < (startOf b).getD 0

def covers (stx : Syntax) (byte : Nat) : Bool :=
  (startOf stx).any (· ≤ byte) && (stopOf stx).any (byte < ·)

/-- Also in the space and comments that follow it. -/
def reaches (stx : Syntax) (byte : Nat) : Bool :=
  (startOf stx).any (· ≤ byte) && (stopOf stx).any (byte < · + max 1 stx.getTrailingSize)

def startsIn (start stop : Nat) (stx : Syntax) : Bool :=
  (startOf stx).any fun at_ => start ≤ at_ && at_ < stop

def sameNode (a b : Syntax) : Bool :=
  a.getKind == b.getKind && startOf a == startOf b && stopOf a == stopOf b

/-- The first `sorry` of the line, else its first tactic, else the tactic that goes on over it, else
the next one, else a term proof. Given a column, what stands there comes first. The flag says
whether it is a tactic. -/
def findTarget (stx : Syntax) (start stop : Nat) (byte? : Option Nat) : Option (Syntax × Bool) :=
  let sorries := collect stx isSorry
  let steps := stepsIn stx
  let pointed := byte?.bind fun byte => sorries.find? (covers · byte)
    <|> steps.find? (fun step => startOf step == byte)
    <|> (sorries.filter (startsIn start stop)).find? (reaches · (min byte (stop - 1)))
    <|> (steps.filter fun step => covers step byte && startsIn start stop step).back?
  let start := byte?.getD start
  let later := startsIn start ((stopOf stx).getD 0)
  let enclosing := (steps.filter fun step => covers step start && !(stepsIn step).any later).back?
  let found := pointed <|> sorries.find? (startsIn start stop) <|> steps.find? (startsIn start stop)
    <|> enclosing <|> (sorries ++ steps).find? later
  match found with
  | some target => some (target, !target.isOfKind ``Parser.Term.sorry)
  | none => ((collect stx (·.isOfKind ``Parser.Command.declValSimple)).find?
      fun body => (stopOf body[1]).any (start < ·)).map (·[1], false)

def inConv (stx target : Syntax) : Bool := (blocksIn convIndex? stx).flatten.any (sameNode target)

/-- Where the text that a new proof replaces may end. A `sorry` or a term goes alone. A tactic may
take with it the later steps of its block, which worked on the same goal. -/
def endsOf (stx target : Syntax) : Array Nat :=
  let block := ((allBlocks stx).find? (·.any (sameNode target))).filter fun _ => !isSorry target
  (block.getD #[target]).filterMap fun step =>
    (stopOf step).filter fun stop => (startOf target).any (· < stop)

end Worker
