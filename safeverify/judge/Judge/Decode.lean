import Lean.Declaration

/-!
Reads declarations from untrusted text.

The text is a stream of decimal numbers, each followed by one space. A record is a tag and its
fields. Names, levels and terms are numbered in order of appearance, and a field can only cite an
earlier one, so shared subterms stay shared and a cycle cannot be written. A list or string is its
length and then its elements. There is no record for a free variable or a metavariable.
-/
open Lean

namespace Judge

structure Decoder where
  position : Nat := 0
  names : Array Name := #[.anonymous]
  levels : Array Level := #[.zero]
  terms : Array Expr := #[]

abbrev DecodeM := ReaderT ByteArray (EStateM String Decoder)

def number : DecodeM Nat := do
  let bytes ← read
  let start := (← get).position
  let mut value := 0
  for i in [start:bytes.size] do
    let byte := bytes[i]!.toNat
    if byte == 32 && i > start then
      modify ({ · with position := i + 1 })
      return value
    unless 48 ≤ byte && byte ≤ 57 do throw s!"byte {i} is not a digit"
    value := 10 * value + (byte - 48)
  throw "the data ends early"

/-- A number that the kernel keeps in a machine word, or in part of one. -/
def small : DecodeM Nat := do
  let n ← number
  if n < 1000000 then return n else throw "an index is too large"

def list {α} (element : DecodeM α) : DecodeM (List α) := do
  let mut elements := #[]
  for _ in [0:← number] do elements := elements.push (← element)
  return elements.toList

def string : DecodeM String := List.foldl String.push "" <$> list do
  let code ← number
  if code.isValidChar then return Char.ofNat code else throw "not a character"

@[inline] def earlier {α} (table : Decoder → Array α) : DecodeM α := do
  let index ← number
  let some entry := (table (← get))[index]? | throw "a record cites one that does not precede it"
  return entry

def name := earlier (·.names)
def level := earlier (·.levels)
def term := earlier (·.terms)
def flag : DecodeM Bool := return (← number) != 0

def closed : DecodeM Expr := do
  let e ← term
  if e.hasLooseBVars then throw "a term has an unbound variable" else return e

def signature : DecodeM ConstantVal :=
  return { name := ← name, levelParams := ← list name, type := ← closed }

def hints : DecodeM ReducibilityHints :=
  return match ← small with | 0 => .opaque | 1 => .abbrev | n + 2 => .regular n.toUInt32

def safety : DecodeM DefinitionSafety :=
  return match ← number with | 0 => .safe | 1 => .partial | _ => .unsafe

def inductiveType : DecodeM InductiveType := do
  let constructor : DecodeM Constructor := return { name := ← name, type := ← closed }
  return { name := ← name, type := ← closed, ctors := ← list constructor }

def declarations (blanks bare : Bool) : DecodeM (Array Declaration) := do
  let addName (n : Name) : DecodeM Unit :=
    if bare then throw "the names are given" else modify fun s => { s with names := s.names.push n }
  let addLevel (l : Level) : DecodeM Unit := modify fun s => { s with levels := s.levels.push l }
  let addTerm (e : Expr) : DecodeM Unit := modify fun s => { s with terms := s.terms.push e }
  let mut found : Array Declaration := #[]
  repeat
    match ← number with
    | 0 => break
    | 1 => addName (.str (← name) (← string))
    | 2 => addName (.num (← name) (← number))
    | 3 => addLevel (.succ (← level))
    | 4 => addLevel (.max (← level) (← level))
    | 5 => addLevel (.imax (← level) (← level))
    | 6 => addLevel (.param (← name))
    | 7 => addTerm (.app (← term) (← term))
    | 8 => addTerm (.bvar (← small))
    | 9 => addTerm (.sort (← level))
    | 10 => addTerm (.const (← name) (← list level))
    | 11 => addTerm (.lam `x (← term) (← term) .default)
    | 12 => addTerm (.forallE `x (← term) (← term) .default)
    | 13 => addTerm (.letE `x (← term) (← term) (← term) false)
    | 14 => addTerm (.lit (.natVal (← number)))
    | 15 => addTerm (.lit (.strVal (← string)))
    | 16 => addTerm (.proj (← name) (← small) (← term))
    | 17 => if blanks then addTerm (.mdata {} (← term)) else throw "only a problem has blanks"
    | 18 => found := found.push <| .axiomDecl { ← signature with isUnsafe := ← flag }
    | 19 => found := found.push <| .thmDecl { ← signature with value := ← closed }
    | 20 =>
      found := found.push <| .opaqueDecl { ← signature with value := ← closed, isUnsafe := ← flag }
    | 21 =>
      found := found.push <| .defnDecl
        { ← signature with value := ← closed, hints := ← hints, safety := ← safety }
    | 22 =>
      found := found.push <| .inductDecl (← list name) (← small) (← list inductiveType) (← flag)
    | _ => throw "unknown record"
  unless (← get).position == (← read).size do throw "data follows the end"
  return found

/-- With `blanks`, a term may be wrapped in `mdata`: there a submission may put its own term.
If `names` are given, the text has those and can mention no other. -/
def decode (text : String) (blanks : Bool) (names : Option (Array Name) := none) :
    Except String (Array Declaration) :=
  match declarations blanks names.isSome text.toUTF8 { names := #[.anonymous] ++ names.getD #[] } with
  | .ok found _ => .ok found
  | .error reason _ => .error reason

end Judge
