import Lean.Declaration
import Lean.Util.FoldConsts

/-! The declarations of one file, seen in a uniform way and found by the names they introduce. -/
open Lean

namespace Judge

structure Item where
  declaration : Declaration
  /-- Its name; for an inductive block, those of its types and constructors. -/
  names : List Name
  levels : List Name
  /-- One for each name. -/
  types : List Expr
  value : Option Expr := none
  safe : Bool
  deriving Inhabited

def Item.name (item : Item) : Name := item.names.headD .anonymous

def Item.constants (item : Item) : Array Name :=
  (item.types ++ item.value.toList).toArray.flatMap (·.getUsedConstants)

def Item.of (declaration : Declaration) : Except String Item :=
  let single (c : ConstantVal) value safe : Except String Item :=
    .ok { declaration, names := [c.name], levels := c.levelParams, types := [c.type], value, safe }
  match declaration with
  | .axiomDecl c => single c.toConstantVal none !c.isUnsafe
  | .thmDecl c => single c.toConstantVal c.value true
  | .opaqueDecl c => single c.toConstantVal c.value !c.isUnsafe
  | .defnDecl c => single c.toConstantVal c.value (c.safety == .safe)
  | .inductDecl levels _ block@(_ :: _) isUnsafe =>
    let parts := block.flatMap fun t => (t.name, t.type) :: t.ctors.map fun c => (c.name, c.type)
    let (names, types) := parts.unzip
    .ok { declaration, levels, names, types, safe := !isUnsafe }
  | _ => .error "an inductive block is empty"

structure Table where
  items : Array Item
  index : Std.HashMap Name Nat

def Table.of (declarations : Array Declaration) : Except String Table := do
  let items ← declarations.mapM Item.of
  let mut index : Std.HashMap Name Nat := {}
  for item in items, i in [0:items.size] do
    for name in item.names do
      if name.isAnonymous || index.contains name then throw s!"{name} is declared twice"
      index := index.insert name i
  return { items, index }

/-- The item that introduces `name`. The kernel makes the recursors `T.rec` and `T.rec_1`, …. -/
def Table.owner (table : Table) (name : Name) : Option Nat :=
  table.index[name]? <|> do
    let .str type last := name | none
    guard (last == "rec" || last.startsWith "rec_")
    table.index[type]?.filter (table.items[·]!.declaration matches .inductDecl ..)

end Judge
