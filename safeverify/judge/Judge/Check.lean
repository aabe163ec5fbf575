import Judge.Axioms
import Judge.Inductive
import Judge.Table
import Lean.Data.Json

/-!
Has the kernel check every declaration of a submission, in order, on top of the trusted imports.

Unsafe and partial declarations stay out of the environment, so nothing checked can use them.
Axioms go in: each report lists those that the declaration rests on, and the rules decide.
-/
open Lean

namespace Judge

def describe : Kernel.Exception → String
  | .unknownConstant _ name => s!"it uses {name}, which is unknown, unsafe or partial"
  | .alreadyDeclared _ name => s!"{name} is already declared"
  | .other message => message
  | .deterministicTimeout | .excessiveMemory | .deepRecursion | .interrupted => "the kernel gave up"
  | _ => "it is not well typed"

/-- The caller limits time and memory. Heartbeats would add up over the life of the process.
Lean 4.33 added the second limit, on depth. -/
def addAsIs (env : Kernel.Environment) (declaration : Declaration) :
    Except String Kernel.Environment :=
  Except.mapError describe <| by
    first | exact env.addDeclCore 0 0 declaration none | exact env.addDeclCore 0 declaration none

def add (env : Kernel.Environment) (declaration : Declaration) :
    Except String Kernel.Environment := do
  if let .inductDecl levels count block _ := declaration then
    unless isUniform levels count block do throw "it occurs in itself with other parameters"
    let assumed ← (asAxioms levels block).foldlM addAsIs env
    unless hasPlainSorts assumed block do
      throw "its universe must be Prop or Type, without a cast (a guard against kernel bugs)"
    unless hasPlainFields assumed count block do
      throw "it occurs in a field's type that does not unfold (a guard against kernel bugs)"
  addAsIs env declaration

/-- An environment with a number that no other has. That of the imports is 0. -/
abbrev Numbered := Nat × Kernel.Environment

/-- What `add` gave in earlier requests. Attempts at one problem often start with the same lemmas. -/
structure Memo where
  made : Nat := 0
  results : Std.HashMap (Nat × Name) (Declaration × Numbered) := {}

/-- `add`, which is a function: for the same environment and declaration, its old result stands. -/
def addOnce (memo : IO.Ref Memo) (to : Numbered) (item : Item) : IO (Except String Numbered) := do
  if let some (declaration, result) := (← memo.get).results[(to.1, item.name)]? then
    if declaration == item.declaration then return .ok result
  match add to.2 item.declaration with
  | .error reason => return .error reason
  | .ok env => memo.modifyGet fun { made, results } =>
    let result := (made + 1, env)
    (.ok result, ⟨made + 1, results.insert (to.1, item.name) (item.declaration, result)⟩)

/-- The kernel treats these by name, whatever their definition. A problem with `prelude`
may not have imported them all. -/
def builtIn (name : Name) : Bool :=
  nativeConstants.contains name || [`String.ofList, `String.mk, `autoParam].contains name ||
    [`add, `sub, `mul, `div, `mod, `gcd, `beq, `ble, `land, `lor, `xor, `shiftLeft, `shiftRight,
      `pow, `log2].any (`Nat ++ · == name)

partial def withoutMetadata (e : Expr) : Expr :=
  e.replace fun | .mdata _ inner => withoutMetadata inner | _ => none

/-- Lean makes constants such as `f.eq_1` on demand, and a `module` does not see that an import has
already made one. The imported constant then stands for it, if it says the same. -/
def repeatsImport (env imports : Kernel.Environment) (item : Item) : Bool :=
  match item.declaration, imports.find? item.name with
  | .thmDecl new, some (.thmInfo _) =>
    let value := .const new.name (new.levelParams.map .param)
    add env (.thmDecl { new with name := `_locked.fresh, value }) |>.isOk
  | .defnDecl new, some (.defnInfo old) =>
    old.safety == .safe && new.levelParams == old.levelParams &&
      new.type == withoutMetadata old.type && new.value == withoutMetadata old.value
  | _, _ => false

inductive Status where
  | checked | unsafeOrPartial | native | refused
  /-- Not checked, because something that it uses was not. -/
  | blocked
  deriving BEq, Inhabited, ToJson

structure Checked where
  name : String
  status : Status
  reason : String := ""
  /-- The submitted items that it mentions. -/
  uses : Array Nat
  /-- The submitted axioms that it rests on, as items. -/
  submittedAxioms : Array Nat := #[]
  importedAxioms : Array String := #[]
  /-- For each unusual axiom that it reaches through imports alone, a path to it. -/
  paths : Array (List String) := #[]
  deriving Inhabited, ToJson

def checkAll (walk : Walk) (memo : IO.Ref Memo) (problem submission : Table) :
    IO (Kernel.Environment × Array Checked) := do
  let imported (name : Name) := (walk.imports.find? name).isSome
  let mut (number, env) := (0, walk.imports)
  let mut reports : Array Checked := #[]
  for item in submission.items do
    let constants := item.constants
    let uses := constants.filter (!imported ·) |>.filterMap submission.owner
      |>.filter (· < reports.size)
    let mut reached := #[``propext, ``Classical.choice, ``Quot.sound]
    let mut paths := #[]
    for constant in constants.filter imported do
      for name in ← walk.axioms env constant do
        unless reached.contains name do
          reached := reached.push name
          paths := paths.push ((← walk.path constant name).map toString)
    let mut report : Checked := { name := item.name.toString, status := .checked, uses, paths }
    if !item.safe then
      report := { report with status := .unsafeOrPartial }
    else if nativeConstants.any reached.contains then
      report := { report with status := .native }
    else if uses.any (reports[·]!.status matches .native | .refused | .blocked) then
      report := { report with status := .blocked }
    else if item.names.any fun n => builtIn n && !problem.index.contains n then
      report := { report with status := .refused, reason := "the kernel reserves this name" }
    else unless repeatsImport env walk.imports item do
      match ← addOnce memo (number, env) item with
      | .ok next => (number, env) := next
      | .error reason => report := { report with status := .refused, reason }
    if report.status == .checked then
      let (old, new) := (← walk.axioms env item.name).partition imported
      let some submittedAxioms := new.mapM submission.owner
        | throw <| .userError "an axiom is neither imported nor submitted"
      report := { report with importedAxioms := old.map toString, submittedAxioms }
    reports := reports.push report
  return (env, reports)

end Judge
