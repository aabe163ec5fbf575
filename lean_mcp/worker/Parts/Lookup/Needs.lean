import Search
/-! The constants that a statement needs, level by level through the project's definitions.

A field of a structure, or of a constant that is written as a record, is followed only once something
uses its projection. So a statement about one function in a bundle does not need all the others. -/
open Lean Meta

namespace Worker.Lookup

/-- A field's type if its `owner` is the structure itself, and otherwise its value. -/
structure Field where
  owner : Name
  «structure» : Name
  projection : Name
  /-- From the owner, through nested records. -/
  path : Name
  term : Expr
  /-- Its value is a record in turn. -/
  nested : Bool := false

structure Needs where
  /-- Each constant with the number of definitions between it and the statement, the nearest first. -/
  reached : Array (Name × Nat) := #[]
  seen : NameSet := {}
  definitions : NameSet := {}
  next : Array Name := #[]
  followed : Array Field := #[]
  waiting : Array Field := #[]

/-- It reads whether a constant is the project's. -/
abbrev NeedsM := ReaderT (Name → Bool) (StateRefT Needs MetaM)

def maxDefinitions := 300

def constantsOf (e : Expr) : MetaM (Array Name) := do
  let env ← getEnv
  let found ← IO.mkRef e.getUsedConstants
  e.forEachWhere (·.isProj) fun
    | .proj type i _ => do
      if let some projection := (getStructureInfo? env type).bind (·.getProjFn? i) then
        found.modify (·.push projection)
    | _ => pure ()
  found.get

def follow (e : Expr) : NeedsM Unit := do
  let used ← constantsOf e
  modify fun s => { s with next := s.next ++ used }

def wait (owner type path : Name) (term : Nat → Name → MetaM Expr) : NeedsM Unit := do
  let env ← getEnv
  for (field, i) in (getStructureFields env type).zipIdx do
    let some projection := getProjFnForField? env type field | continue
    let field : Field := { owner, «structure» := type, projection, path := path ++ field, term := ← term i projection }
    modify fun s => { s with waiting := s.waiting.push field }

/-- False if the value is not a record of one of the project's structures. -/
def waitForFields (owner path : Name) (value : Expr) : NeedsM Bool := do
  let (env, value) := (← getEnv, value.consumeMData)
  let some (.ctorInfo info) := value.getAppFn.constName?.bind env.find? | return false
  unless (← read) info.induct && isStructure env info.induct
    && value.getAppNumArgs == info.numParams + info.numFields do return false
  wait owner info.induct path fun i _ => pure (value.getArg! (info.numParams + i))
  return true

partial def reach (depth : Nat) (name : Name) : NeedsM Unit := do
  let env ← getEnv
  let some info := env.find? name | return
  if (← get).seen.contains name then return
  modify fun s => { s with seen := s.seen.insert name, reached := s.reached.push (name, depth) }
  unless (← read) name do return
  if let some projection := env.getProjectionFnInfo? name then
    reach depth projection.ctorName.getPrefix
    return
  if let .ctorInfo constructor := info then
    reach depth constructor.induct
    return ← follow info.type
  if info matches .thmInfo _ then return
  unless ← Search.written name do
    -- A matcher, or a piece of a recursive definition, is a part of the text that made it.
    let own := if isAuxRecursor env name || isNoConfusion env name then none else valueOf info
    return ← (← constantsOf (own.getD info.type)).forM (reach depth)
  modify fun s => { s with definitions := s.definitions.insert name }
  follow info.type
  if let .inductInfo type := info then
    if isStructure env name && !info.type.getForallBody.isProp then
      wait name name .anonymous fun _ projection => (·.type) <$> getConstInfo projection
    else type.ctors.forM fun constructor => do follow (← getConstInfo constructor).type
  else if let some value := valueOf info then
    unless ← waitForFields name .anonymous value do follow value

/-- Follows the waiting fields that are `wanted`, and says whether there were any. -/
def release (wanted : Needs → Field → Bool) : NeedsM Bool := do
  let s ← get
  let (ready, waiting) := s.waiting.partition (wanted s)
  set { s with waiting }
  for field in ready do
    let nested ← waitForFields field.owner field.path field.term
    unless nested do follow field.term
    modify fun s => { s with followed := s.followed.push { field with nested } }
  return !ready.isEmpty

def needsOf (own : Name → Bool) (root : ConstantInfo) (isTheorem : Bool) : MetaM Needs := do
  let env ← getEnv
  let used (s : Needs) (field : Field) := field.owner == root.name || s.seen.contains field.projection
    || s.seen.contains (field.structure ++ `casesOn)
    || field.owner == field.structure && s.seen.contains (getStructureCtor env field.structure).name
  -- With no field in use, it is the whole that matters.
  let whole (s : Needs) (field : Field) :=
    !s.followed.any fun other => other.owner == field.owner && other.structure == field.structure
  let walk : NeedsM Unit := do
    if isTheorem then follow root.type else modify ({ · with next := #[root.name] })
    let mut depth := 0
    while !(← get).next.isEmpty && (← get).definitions.size < maxDefinitions do
      (← modifyGet fun s => (s.next, { s with next := #[] })).forM (reach depth)
      while ← release used do pure ()
      while ← pure (← get).next.isEmpty <&&> release whole do pure ()
      depth := depth + 1
  (·.2) <$> (walk.run own).run {}

end Worker.Lookup
