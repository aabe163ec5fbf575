import Lean.Environment
import Lean.Util.FoldConsts

/-! Finds the axioms that a constant rests on, by walking a kernel environment. -/
open Lean

namespace Judge

/-- The kernel evaluates these by running compiled code, so they count as axioms here. -/
def nativeConstants : List Name := [`Lean.reduceBool, `Lean.reduceNat]

/-- What a constant mentions. An inductive block counts as one, so that there are no cycles. -/
def mentions (env : Kernel.Environment) (name : Name) : Array Name :=
  match env.find? name with
  | some (.inductInfo type) =>
    let block := type.all.flatMap fun n =>
      if let some (.inductInfo t) := env.find? n then n :: t.ctors else []
    (block.filterMap env.find?).toArray.flatMap (·.type.getUsedConstants)
      |>.filter (!block.contains ·)
  | some (.ctorInfo constructor) => #[constructor.induct]
  | some (.recInfo recursor) => recursor.all.toArray
  | some (.thmInfo { type, value, .. }) | some (.defnInfo { type, value, .. })
  | some (.opaqueInfo { type, value, .. }) => type.getUsedConstants ++ value.getUsedConstants
  | some info => info.type.getUsedConstants
  | none => #[]

/-- Results for imported constants hold for every request; the others for one request only. -/
structure Walk where
  imports : Kernel.Environment
  imported : IO.Ref (Std.HashMap Name (Array Name))
  submitted : IO.Ref (Std.HashMap Name (Array Name))

def union (a b : Array Name) : Array Name :=
  b.foldl (init := a) fun all name => if all.contains name then all else all.push name

partial def Walk.axioms (walk : Walk) (env : Kernel.Environment) (name : Name) :
    IO (Array Name) := do
  let some info := env.find? name | return #[]
  let memo := if (walk.imports.find? name).isSome then walk.imported else walk.submitted
  if let some known := (← memo.get)[name]? then return known
  let assumed := info matches .axiomInfo _ || nativeConstants.contains name
  let mut found := if assumed then #[name] else #[]
  -- Only these can be cyclic, and the kernel lets no checked constant mention them.
  unless info.isUnsafe || info.isPartial do
    for used in mentions env name do found := union found (← walk.axioms env used)
  memo.modify (·.insert name found)
  return found

/-- A path of imported constants from `name` down to `goal`, an axiom that it rests on. -/
partial def Walk.path (walk : Walk) (name goal : Name) : IO (List Name) := do
  if name != goal then
    for used in mentions walk.imports name do
      if (← walk.axioms walk.imports used).contains goal then return name :: (← walk.path used goal)
  return [name]

end Judge
