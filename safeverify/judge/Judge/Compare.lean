import Judge.Check
import Lean.Util.InstantiateLevelParams

/-!
Holds a submission to a locked problem.

Definitions are compared term by term. Where the locked term has a blank (a proof, or a `sorry`),
anything matches: the kernel has checked the term around it, so it has the same type. Statements
are translated into the submission's constants and compared by the kernel.

Each finding assumes that every `fixed` item was found and does not differ.
-/
open Lean

namespace Judge

inductive Search where
  | never | byName
  /-- Lean chose its name, so any submitted item of the same shape will do. -/
  | byShape
  deriving BEq, Inhabited, FromJson

structure Role where
  search : Search
  /-- Every mention of it must be a mention of its one counterpart. Others count by content. -/
  fixed : Bool
  /-- It is a proof: only its statement counts. -/
  proof : Bool
  /-- It is an answer hole: only its type and kind count. -/
  hole : Bool
  deriving Inhabited, FromJson

structure Context where
  problem : Table
  roles : Array Role
  submission : Table

structure Comparison where
  /-- The checked environment, with copies of the problem's auxiliaries. Never walked for axioms. -/
  env : Kernel.Environment
  counterparts : Std.HashMap Nat Nat := {}
  differences : Std.HashMap (Nat × Nat) (Option String) := {}

/-- An exception is a difference, in words. -/
abbrev CompareM := ExceptT String (ReaderT Context (StateM Comparison))

def attempt (action : CompareM Unit) : CompareM (Option String) :=
  tryCatch (do action; pure none) fun difference => pure (some difference)

def sketch (e : Expr) : String :=
  match e.getAppFn with
  | .const name _ => toString (privateToUserName name)
  | .lit (.natVal n) => if n < 2 ^ 256 then toString n else "a large number"
  | .lit (.strVal s) => (toString (s.take 80)).quote
  | .forallE .. => "a hypothesis or ∀"
  | .lam .. => "a function"
  | .sort _ => "a universe"
  | .bvar _ => "a variable"
  | .proj _ i _ => s!"field {i + 1}"
  | _ => "another term"

def sameKind : Declaration → Declaration → Bool
  | .defnDecl a, .defnDecl b => a.safety == b.safety
  | .opaqueDecl a, .opaqueDecl b => a.isUnsafe == b.isUnsafe
  | .axiomDecl a, .axiomDecl b => a.isUnsafe == b.isUnsafe
  | .inductDecl _ m a x, .inductDecl _ n b y =>
    let names (block : List InductiveType) := block.map fun t => (t.name, t.ctors.map (·.name))
    m == n && x == y && names a == names b
  | _, _ => false

/-- Equal content makes two definitions or proofs interchangeable, but not two of anything else. -/
def interchangeable (item : Item) (role : Role) : Bool :=
  role.proof || item.declaration matches .defnDecl _

mutual

partial def sameConstant (locked submitted : Name) : CompareM Bool := do
  let { problem, roles, submission } ← read
  let some i := problem.owner locked | return locked == submitted
  let some j := submission.owner submitted | return false
  let item := problem.items[i]!
  if locked != submitted && !interchangeable item roles[i]! then return false
  if roles[i]!.fixed then
    -- Inside its own block or recursive body, it has no counterpart yet.
    return (← get).counterparts[i]?.elim (locked == submitted) (· == j)
  return (← attempt (sameItem i j)).isNone

partial def sameTerm (a b : Expr) : StateT (Std.HashSet (Expr × Expr)) CompareM Unit := do
  if (← get).contains (a, b) then return
  let sameLevels (us vs : List Level) := us.isEqv vs Level.isEquiv
  let expect (same : Bool) : CompareM Unit := unless same do
    throw <| if sketch a == sketch b then s!"{sketch a} differs"
      else s!"{sketch b} stands where the problem has {sketch a}"
  match a, b with
  | .mdata .., _ => pure ()
  | .app f x, .app g y =>
    expect (a.getAppNumArgs == b.getAppNumArgs); sameTerm f g; sameTerm x y
  | .lam _ s x _, .lam _ t y _ | .forallE _ s x _, .forallE _ t y _ => sameTerm s t; sameTerm x y
  | .letE _ s v x _, .letE _ t w y _ => sameTerm s t; sameTerm v w; sameTerm x y
  | .proj s i x, .proj t j y => expect (i == j && (← sameConstant s t)); sameTerm x y
  | .const c us, .const d vs => expect ((← sameConstant c d) && sameLevels us vs)
  | .sort u, .sort v => expect (u.isEquiv v)
  | _, _ => expect ((a.isBVar || a.isLit) && a == b)
  modify (·.insert (a, b))

partial def sameItem (i j : Nat) : CompareM Unit := do
  if let some known := (← get).differences[(i, j)]? then return ← known.forM throw
  let record result : CompareM Unit :=
    modify fun s => { s with differences := s.differences.insert (i, j) result }
  -- Only an inductive block, or unsafe code, meets itself again.
  record none
  let { problem, roles, submission } ← read
  let (a, b, role) := (problem.items[i]!, submission.items[j]!, roles[i]!)
  let result ← attempt do
    unless a.safe == b.safe && a.names.length == b.names.length &&
        (role.proof || sameKind a.declaration b.declaration) do
      throw "it is another kind of declaration, or has other constructors"
    unless role.proof || a.levels.length == b.levels.length do throw "its universes differ"
    let levels := (List.range (a.levels.length + b.levels.length)).map (Level.param <| .num `u ·)
    let terms (item : Item) := (item.types ++ if role.proof then [] else item.value.toList).map
      (·.instantiateLevelParams item.levels (levels.take item.levels.length))
    for x in terms a, y in terms b do (sameTerm x y).run' {}
  record result
  result.forM throw

end

/-- A locked term in the submission's constants. Auxiliaries that it lacks are copied. -/
partial def translate (e : Expr) : CompareM Expr := do
  let { problem, roles, submission } ← read
  let mut renamed : Std.HashMap Name Name := {}
  for name in e.getUsedConstants do
    let some i := problem.owner name | continue
    if ← sameConstant name name then continue
    let item := problem.items[i]!
    let lost := s!"{privateToUserName name} is missing or changed"
    unless interchangeable item roles[i]! do throw lost
    if let (true, some j) := (roles[i]!.fixed, (← get).counterparts[i]?) then
      renamed := renamed.insert name submission.items[j]!.name
      continue
    let copy := Name.num `_locked i
    if submission.index.contains copy then throw s!"the name {copy} is reserved"
    if ((← get).env.find? copy).isNone then
      let signature : ConstantVal :=
        { name := copy, levelParams := item.levels, type := ← translate item.types.head! }
      let declaration ← match item.declaration, roles[i]!.proof with
        | _, true => pure <| Declaration.axiomDecl { signature with isUnsafe := false }
        | .defnDecl d, _ =>
          pure <| .defnDecl { d with toConstantVal := signature, value := ← translate d.value }
        | _, _ => throw lost
      let env ← ofExcept (add (← get).env declaration)
      modify ({ · with env })
    renamed := renamed.insert name copy
  return e.replace fun | .const name us => renamed[name]?.map (.const · us) | _ => none

/-- Has the kernel check `fresh : type := submitted`, for all universes. -/
def proves (locked submitted : Item) (type : Expr) : CompareM Unit := do
  let count := max locked.levels.length submitted.levels.length
  let levelParams := (List.range count).map (Name.num `u)
  let levels (item : Item) := (levelParams.take item.levels.length).map Level.param
  let fresh := Declaration.defnDecl {
    name := `_locked.fresh, levelParams, hints := .opaque, safety := .safe
    type := (← translate type).instantiateLevelParams locked.levels (levels locked)
    value := .const submitted.name (levels submitted) }
  discard <| ofExcept (add (← get).env fresh)

structure Match where
  item : Nat
  /-- Why it does not mean the same, if it does not. -/
  difference : Option String
  /-- The same term by term, and not only for the kernel. -/
  identical : Bool
  deriving ToJson

structure Finding where
  counterpart : Option Match := none
  disproof : Option Match := none
  deriving ToJson

def find (i : Nat) (reports : Array Checked) : CompareM Finding := do
  let { problem, roles, submission } ← read
  let (item, role) := (problem.items[i]!, roles[i]!)
  if role.search == .never then return {}
  let checked (j : Nat) := reports[j]!.status == .checked
  let named (name : Name) := submission.index[name]? <|> submission.index[privateToUserName name]?
  let mut found := named item.name
  if role.search == .byShape && interchangeable item role then
    -- What stands for another item of the problem may have been left as `sorry`.
    let (taken, free) := (List.range submission.items.size).partition fun j =>
      (problem.owner submission.items[j]!.name).any (roles[·]!.search == .byName)
    let candidates := found.toList ++ free ++ taken
    found := (← candidates.findM? fun j => return (← attempt (sameItem i j)).isNone) <|> found
  let counterpart ← found.mapM fun j => do
    modify fun s => { s with counterparts := s.counterparts.insert i j }
    let other := submission.items[j]!
    let mut difference ← attempt (sameItem i j)
    let identical := difference.isNone
    let holeFits := role.hole && sameKind item.declaration other.declaration &&
      item.levels.length == other.levels.length
    if (role.proof || holeFits) && item.safe && checked j then
      difference := (← attempt (proves item other item.types.head!)).map (difference.getD ·)
    return { item := j, difference, identical : Match }
  let attempted := (named (item.name.str "disproof")).filter (role.proof && checked ·)
  let disproof ← attempted.mapM fun j => do
    let negation := mkApp (.const ``Not []) item.types.head!
    let difference ← attempt (proves item submission.items[j]! negation)
    return { item := j, difference, identical := true : Match }
  return { counterpart, disproof }

/-- One finding for each item of the problem. -/
def compare (context : Context) (env : Kernel.Environment) (reports : Array Checked) :
    Except String (Array Finding) :=
  let findAll := (Array.range context.problem.items.size).mapM (find · reports)
  (findAll.run.run context |>.run' { env }).run

end Judge
