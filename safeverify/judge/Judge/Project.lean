import Judge.Certificate
import Judge.Compare
import Judge.Decode

/-!
Checks what has changed in a project, and compares it with what was there before.

The caller sends only a part of the project. It vouches for each `known` declaration, whose text
has been checked before on top of the same declarations. A text can mention no name but those that
the caller gives it, so the caller knows what each declaration uses.
-/
open Lean

namespace Judge.Project

/-- One declaration, whose names are numbers in the request's table. -/
structure Text where
  data : String
  names : Array Nat
  deriving FromJson

structure Sent where
  /-- A theorem is written as an axiom here. -/
  statement : Text
  proof : Option Text
  known : Bool
  deriving FromJson

structure Request where
  names : Array (Array Json)
  declarations : Array Sent
  locked : Array Text
  roles : Array Role
  /-- Imported constants whose axioms are wanted. -/
  library : Array Nat
  certificates : Bool
  deriving FromJson

structure Outcome where
  status : Status := .checked
  reason : String := ""
  isAxiom : Bool
  certified : Bool := false
  deriving ToJson

def nameOf (parts : Array Json) : Name := parts.foldl (init := .anonymous) fun
  | name, .str part => .str name part
  | name, part => .num name (part.getNat?.toOption.getD 0)

def Text.read (text : Text) (table : Array Name) (blanks := false) : Except String Declaration := do
  let #[declaration] ← decode text.data blanks (text.names.map (table.getD · .anonymous))
    | throw "a text must hold one declaration"
  return declaration

def Sent.read (sent : Sent) (table : Array Name) : Except String Declaration := do
  let declaration ← sent.statement.read table
  let names := (← Item.of declaration).names
  unless names == (sent.statement.names.toList.take names.length).map (table.getD · .anonymous) do
    throw "a text declares other names than its own"
  let some proof := sent.proof | return declaration
  let (.axiomDecl signature, .thmDecl { value, .. }) := (declaration, ← proof.read table)
    | throw "only a theorem has a proof"
  return .thmDecl { toConstantVal := signature.toConstantVal, value }

def judge (walk : Walk) (request : Request) : IO Json := do
  let table := request.names.map nameOf
  let submission ← IO.ofExcept (request.declarations.mapM (·.read table) >>= Table.of)
  let problem ← IO.ofExcept (request.locked.mapM (·.read table (blanks := true)) >>= Table.of)
  let mut env := walk.imports
  let mut outcomes : Array Outcome := #[]
  for item in submission.items, { known, .. } in request.declarations do
    let mut outcome : Outcome := { isAxiom := item.declaration matches .axiomDecl _ }
    let constants := if known then #[] else item.constants
    let (own, imported) := constants.partition (walk.imports.find? · |>.isNone)
    let failed (i : Nat) := outcomes[i]?.any (·.status matches .native | .refused | .blocked)
    if !item.safe then outcome := { outcome with status := .unsafeOrPartial }
    else if ← imported.anyM fun c => do return nativeConstants.any (← walk.axioms walk.imports c).contains then
      outcome := { outcome with status := .native }
    else if (own.filterMap submission.owner).any failed then
      outcome := { outcome with status := .blocked }
    else
      let added := if known then (env.addDeclWithoutChecking item.declaration).mapError describe
        else add env item.declaration
      match added with
      | .error reason => outcome := { outcome with status := .refused, reason }
      | .ok next =>
        let certified := request.certificates && outcome.isAxiom && !known &&
          certifies walk.imports env item.types.head!
        (env, outcome) := (next, { outcome with certified })
    outcomes := outcomes.push outcome
  let reports := outcomes.map fun { status, .. } => { name := "", status, uses := #[] : Checked }
  let findings ← IO.ofExcept (compare ⟨problem, request.roles, submission⟩ env reports)
  let axioms ← request.library.mapM fun i =>
    return (← walk.axioms walk.imports (table.getD i .anonymous)).map toString
  return json% { outcomes: $outcomes, findings: $findings, axioms: $axioms }

end Judge.Project
