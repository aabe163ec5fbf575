import Common.Basic
/-! Lean discards an `example` once it is checked. This finds it again in the command's info trees,
and gives it and its auxiliaries names that nothing else has. -/
open Lean Elab

namespace Worker.Export

/-- A constant that only an example's own environment holds. -/
structure Transient where
  command : Nat
  env : Environment
  original : ConstantInfo
  /-- The original names of all that the example declared. -/
  siblings : Array Name
  rename : Name → Name

def isExample (name : Name) : Bool :=
  (privateToUserName name).eraseMacroScopes matches .str _ "_example"

/-- For each example: its environment, and the constants in it that are gone `after` the command. -/
partial def examplesIn (after : Environment) :
    InfoTree → Array (Environment × Array ConstantInfo)
  | .context (.commandCtx context) tree =>
    let added := newConstants after context.env
    if added.any (isExample ·.name) then #[(context.env, added)] else examplesIn after tree
  | .context _ tree => examplesIn after tree
  | .node (.ofCommandInfo _) children | .node (.ofMacroExpansionInfo _) children =>
    children.toArray.flatMap (examplesIn after)
  | _ => #[]

def renamed (rename : Name → Name) (declaration : Declaration) : Declaration :=
  let term := Expr.replace fun | .const name us => some (.const (rename name) us) | _ => none
  let signature (c : ConstantVal) := { c with name := rename c.name, type := term c.type }
  match declaration with
  | .axiomDecl c => .axiomDecl { c with toConstantVal := signature c.toConstantVal }
  | .thmDecl c => .thmDecl { c with toConstantVal := signature c.toConstantVal, value := term c.value }
  | .defnDecl c => .defnDecl { c with toConstantVal := signature c.toConstantVal, value := term c.value }
  | .opaqueDecl c =>
    .opaqueDecl { c with toConstantVal := signature c.toConstantVal, value := term c.value }
  | other => other

/-- By their new names: `example_1`, `example_1.match_1` and so on.

In older releases `native_decide` runs code in the kernel, which the judge refuses. An example that
is proved so has been evaluated, and therefore rests on no `sorry`: it is left out. -/
def transients (final : Environment) (examples : Array (Nat × Environment × Array ConstantInfo)) :
    Std.HashMap Name Transient := Id.run do
  let mut all := {}
  let mut seen : Std.HashSet USize := {}
  for (command, env, added) in examples do
    let some main := added.find? (isExample ·.name) | continue
    let used := added.flatMap fun info => (valueOf info).elim #[] (·.getUsedConstants)
    if used.contains `Lean.ofReduceBool && !used.contains ``sorryAx then continue
    -- Each of an example's trees has its environment.
    if seen.contains (address main) then continue
    seen := seen.insert (address main)
    let mut name := Name.mkSimple s!"example_{seen.size}"
    while final.contains name do name := name.appendAfter "'"
    let siblings := added.map (·.name)
    let rename (old : Name) :=
      if !siblings.contains old then old
      else if main.name.isPrefixOf old then old.replacePrefix main.name name else name ++ old
    for original in added do
      all := all.insert (rename original.name)
        { command, env := env.setExporting false, original, siblings, rename : Transient }
  return all

end Worker.Export
