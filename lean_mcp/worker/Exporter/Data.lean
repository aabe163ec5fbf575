import Common.Basic
/-! Writes declarations in the format that `safeverify/judge/Judge/Decode.lean` reads. -/
open Lean

namespace Worker.Export

/-- Marks a subterm of a problem that a submission may replace with its own. -/
def blank (e : Expr) : Expr := .mdata (KVMap.empty.insert `leanMcp.blank true) e

/-- The first type of the inductive block that a constant belongs to, or else the constant. -/
def blockHead (find : Name → Option ConstantInfo) (info : ConstantInfo) : ConstantInfo :=
  let member := if let .ctorInfo c := info then find c.induct else some info
  match member with
  | some (.recInfo { all, .. }) | some (.inductInfo { all, .. }) => (all.head?.bind find).getD info
  | _ => info

/-- Renaming universes can change their order, so a file's constants take them in the order of
their first use. One that Lean makes on demand keeps its order, as an import may have it too. -/
def universeOrders (env : Environment) : Std.HashMap Name (List Nat) :=
  let own := env.toKernelEnv.constants.map₂
  own.foldl (init := {}) fun orders name info =>
    if info.levelParams.length < 2 || isReservedName env name then orders else
    let head := blockHead own.find? info
    let used := (collectLevelParams {} head.type).params.toList.filter head.levelParams.contains
    -- A recursor has the universe of its motive first.
    let sorted := info.levelParams.filter (!head.levelParams.contains ·) ++ used
      ++ head.levelParams.filter (!used.contains ·)
    orders.insert name (sorted.map info.levelParams.idxOf)

structure Encoder where
  text : String := ""
  names : Std.HashMap Name Nat := {(.anonymous, 0)}
  levels : Std.HashMap Level Nat := {(.zero, 0)}
  /-- By address. The declarations outlive the encoder, so no address is used twice. -/
  terms : Std.HashMap USize Nat := {}
  written : Nat := 0
  /-- The number of each term's record, in a bare text. -/
  records : Std.HashMap (List Nat) Nat := {}

structure Style where
  blanks : Bool
  /-- Names get numbers but no records, and equal terms are written once. So two declarations
  that differ only in names have the same text. -/
  bare : Bool := false
  /-- For a constant whose universes are written in another order: their old positions. -/
  universeOrder : Std.HashMap Name (List Nat)

abbrev EncodeM := ReaderT Style (StateM Encoder)

def write (numbers : List Nat) : EncodeM Unit := modify fun s =>
  { s with text := numbers.foldl (fun text n => (text ++ toString n).push ' ') s.text }

def counted (numbers : List Nat) : List Nat := numbers.length :: numbers

def characters (s : String) : List Nat := counted (s.toList.map Char.toNat)

def name (n : Name) : EncodeM Nat := do
  if let some index := (← get).names[n]? then return index
  unless (← read).bare do
    match n with
    | .str parent s => write (1 :: (← name parent) :: characters s)
    | .num parent i => write [2, ← name parent, i]
    | .anonymous => pure ()
  modifyGet fun s => (s.names.size, { s with names := s.names.insert n s.names.size })

def level (l : Level) : EncodeM Nat := do
  if let some index := (← get).levels[l]? then return index
  match l with
  | .succ a => write [3, ← level a]
  | .max a b => write [4, ← level a, ← level b]
  | .imax a b => write [5, ← level a, ← level b]
  | .param n => write [6, ← name n]
  -- No kernel accepts a metavariable. This parameter is as unbound.
  | _ => write [6, 0]
  modifyGet fun s => (s.levels.size, { s with levels := s.levels.insert l s.levels.size })

def reordered {α} (constant : Name) (universes : List α) : EncodeM (List α) :=
  return (← read).universeOrder[constant]?.elim universes (·.filterMap (universes[·]?))

def termRecord (record : List Nat) : EncodeM Nat := do
  if (← read).bare then
    if let some index := (← get).records[record]? then return index
    modify fun s => { s with records := s.records.insert record s.written }
  write record
  modifyGet fun s => (s.written, { s with written := s.written + 1 })

def term (e : Expr) : EncodeM Nat := do
  let address := unsafe ptrAddrUnsafe e
  if let some index := (← get).terms[address]? then return index
  let index ← match e with
    | .app f x => termRecord [7, ← term f, ← term x]
    | .bvar i => termRecord [8, i]
    | .sort u => termRecord [9, ← level u]
    | .const c us => termRecord (10 :: (← name c) :: counted (← (← reordered c us).mapM level))
    | .lam _ type body _ => termRecord [11, ← term type, ← term body]
    | .forallE _ type body _ => termRecord [12, ← term type, ← term body]
    | .letE _ type value body _ => termRecord [13, ← term type, ← term value, ← term body]
    | .lit (.natVal n) => termRecord [14, n]
    | .lit (.strVal s) => termRecord (15 :: characters s)
    | .proj type i x => termRecord [16, ← name type, i, ← term x]
    | .mdata data x =>
      if (← read).blanks && data.contains `leanMcp.blank then termRecord [17, ← term x] else term x
    | .fvar _ | .mvar _ => termRecord [10, 0, 0]
  modifyGet fun s => (index, { s with terms := s.terms.insert address index })

def signature (c : ConstantVal) : EncodeM (List Nat) := do
  let levels ← (← reordered c.name c.levelParams).mapM name
  return (← name c.name) :: counted levels ++ [← term c.type]

def declaration : Declaration → EncodeM Unit
  | .axiomDecl c => do write (18 :: (← signature c.toConstantVal) ++ [c.isUnsafe.toNat])
  | .thmDecl c => do write (19 :: (← signature c.toConstantVal) ++ [← term c.value])
  | .opaqueDecl c => do
    write (20 :: (← signature c.toConstantVal) ++ [← term c.value, c.isUnsafe.toNat])
  | .defnDecl c => do
    let hints := match c.hints with | .opaque => 0 | .abbrev => 1 | .regular h => h.toNat + 2
    let safety := match c.safety with | .safe => 0 | .partial => 1 | .unsafe => 2
    write (21 :: (← signature c.toConstantVal) ++ [← term c.value, hints, safety])
  | .inductDecl levels parameters block isUnsafe => do
    let types ← block.flatMapM fun type => do
      let constructors ← type.ctors.flatMapM fun c => return [← name c.name, ← term c.type]
      return [← name type.name, ← term type.type, type.ctors.length] ++ constructors
    let levels ← reordered (block.head?.elim .anonymous (·.name)) levels
    write (22 :: counted (← levels.mapM name) ++ [parameters, block.length] ++ types
      ++ [isUnsafe.toNat])
  | _ => pure ()

/-- The names that `start` has are numbered already. -/
@[noinline] def encodeFrom (start : Encoder) (declarations : Array Declaration) (style : Style) :
    BaseIO Encoder := do
  let encoder := (((declarations.forM declaration *> write [0]).run style).run start).2
  keepAlive declarations
  return encoder

def encode (declarations : Array Declaration) (style : Style) : BaseIO String :=
  (·.text) <$> encodeFrom {} declarations style

end Worker.Export
