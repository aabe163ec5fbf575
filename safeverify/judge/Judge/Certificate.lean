import Judge.Check
import Std.Tactic.BVDecide.Reflect

/-!
Checks the certificates of `bv_decide` and `bv_check`.

Those tactics add an axiom `verifyBVExpr formula certificate = true`. Here both arguments are read
from the term as constructors and literals, and given to the toolchain's `verifyBVExpr`, which is
compiled into the judge. No term is evaluated, and nothing depends on what the axiom is called.
-/
open Lean

namespace Judge

/-- A number as Lean writes it, with the standard instance. -/
def numeral : Expr → Option Nat
  | .lit (.natVal n) => n
  | e => do
    let n ← (← e.getAppArgs[1]?).rawNatLit?
    guard (e == mkNatLit n)
    return n

/-- The checker computes `2 ^ width`, and a circuit with a wire for each bit. -/
def width (e : Expr) : Option Nat := (numeral e).filter (· ≤ 2 ^ 20)

/-- For `scope.last a b`, that is `("last", [a, b])`. -/
def applied (scope : Name) (e : Expr) : String × List Expr :=
  match e.getAppFn with
  | .const (.str parent last) [] => (if parent == scope then last else "", e.getAppArgs.toList)
  | _ => ("", [])

/-- The value of a constant that is a definition. Safe definitions cannot form a cycle. -/
partial def content (env : Kernel.Environment) (e : Expr) : Expr :=
  match e.constName?.bind env.find? with
  | some (.defnInfo { value, levelParams := [], safety := .safe, .. }) => content env value
  | _ => e

abbrev Reading (α : Type) (m : Type → Type) := Expr → StateT (Std.HashMap Expr α) m α

/-- Makes `step` recursive, and reads a shared subterm once. -/
partial def shared {α m} [Monad m] (step : Reading α m → Reading α m) [Inhabited (Reading α m)] :
    Reading α m := fun e => do
  if let some value := (← get)[e]? then return value
  let value ← step (shared step) e
  modify (·.insert e value)
  return value

local instance {α m} [Monad m] [Alternative m] : Inhabited (Reading α m) := ⟨fun _ => failure⟩

/-- Whether the certificate refutes the formula, which must be well typed: the arguments that are
skipped are proofs, or widths that the types of the others determine.
On a Lean that names any of this differently, the answer is always no. -/
def refutes : Expr → String → Bool := by
  first
  | exact open Std.Tactic.BVDecide in fun formula certificate =>
    let binary (e : Expr) : Option BVBinOp := List.lookup (applied ``BVBinOp e).1
      [("and", .and), ("or", .or), ("xor", .xor), ("add", .add), ("mul", .mul), ("udiv", .udiv),
        ("umod", .umod)]
    let unary (e : Expr) : Option BVUnOp :=
      match applied ``BVUnOp e with
      | (op, [n]) => (numeral n).bind fun n => List.lookup op [("rotateLeft", .rotateLeft n),
        ("rotateRight", .rotateRight n), ("arithShiftRightConst", .arithShiftRightConst n)]
      | (op, _) =>
        List.lookup op [("not", .not), ("reverse", .reverse), ("clz", .clz), ("cpop", .cpop)]
    let vector : Reading (Σ w, BVExpr w) Option := shared fun go e =>
      match applied ``BVExpr e with
      | ("var", [w, index]) => return ⟨← width w, .var (← numeral index)⟩
      | ("const", [_, .app (.app (.const ``BitVec.ofNat []) w) n]) => do
        let w ← width w
        return ⟨w, .const (.ofNat w (← numeral n))⟩
      | ("extract", [_, start, length, a]) => do
        let (length, ⟨_, a⟩) := (← width length, ← go a)
        return ⟨length, .extract (← numeral start) length a⟩
      | ("bin", [_, a, op, b]) => do
        let (⟨v, a⟩, ⟨w, b⟩) := (← go a, ← go b)
        if h : w = v then return ⟨v, .bin a (← binary op) (h ▸ b)⟩ else failure
      | ("un", [_, op, a]) => do
        let ⟨w, a⟩ ← go a
        return ⟨w, .un (← unary op) a⟩
      | ("append", [_, _, total, a, b, _]) => do
        let (total, ⟨v, a⟩, ⟨w, b⟩) := (← width total, ← go a, ← go b)
        if h : total = v + w then return ⟨total, .append a b h⟩ else failure
      | ("replicate", [_, total, n, a, _]) => do
        let (total, n, ⟨w, a⟩) := (← width total, ← width n, ← go a)
        if h : total = w * n then return ⟨total, .replicate n a h⟩ else failure
      | (shift, [_, _, a, b]) => do
        let (⟨w, a⟩, ⟨_, b⟩) := (← go a, ← go b)
        return ⟨w, ← List.lookup shift [("shiftLeft", .shiftLeft a b),
          ("shiftRight", .shiftRight a b), ("arithShiftRight", .arithShiftRight a b)]⟩
      | _ => failure
    let predicate (e : Expr) : StateT (Std.HashMap Expr (Σ w, BVExpr w)) Option BVPred :=
      match applied ``BVPred e with
      | ("bin", [_, a, op, b]) => do
        let op ← List.lookup (applied ``BVBinPred op).1 [("eq", BVBinPred.eq), ("ult", .ult)]
        let (⟨v, a⟩, ⟨w, b⟩) := (← vector a, ← vector b)
        if h : w = v then return .bin a op (h ▸ b) else failure
      | ("getLsbD", [_, a, index]) => return .getLsbD (← vector a).2 (← numeral index)
      | _ => failure
    let gate (e : Expr) : Option Gate := List.lookup (applied ``Gate e).1
      [("and", .and), ("xor", .xor), ("beq", .beq), ("or", .or)]
    let logical : Reading BVLogicalExpr (StateT (Std.HashMap Expr (Σ w, BVExpr w)) Option) :=
      shared fun go e =>
        match applied ``BoolExpr e with
        | ("literal", [_, p]) => return .literal (← predicate p)
        | ("const", [_, b]) =>
          return .const (← List.lookup (applied ``Bool b).1 [("true", true), ("false", false)])
        | ("not", [_, a]) => return .not (← go a)
        | ("gate", [_, op, a, b]) => return .gate (← gate op) (← go a) (← go b)
        | ("ite", [_, c, a, b]) => return .ite (← go c) (← go a) (← go b)
        | _ => failure
    ((logical formula).run' {} |>.run' {}).any (Reflect.verifyBVExpr · certificate)
  | exact fun _ _ => false

/-- Whether `type`, which the kernel has checked in `env`, is true by a certificate.

The checker must come from the toolchain's own module in `imports`. Then so does every name that is
read above, because that module imports them all. -/
def certifies (imports env : Kernel.Environment) (type : Expr) : Bool := Option.isSome do
  let home := `Std.Tactic.BVDecide.Reflect
  let checker := home ++ `verifyBVExpr
  let [_, .app (.app _ formula) certificate, _] := type.getAppArgs.toList | none
  let claim := mkApp2 (.const checker []) formula certificate
  guard (type == mkApp3 (.const ``Eq [1]) (.const ``Bool []) claim (.const ``Bool.true []))
  let imports := Environment.ofKernelEnv imports
  guard (imports.header.moduleNames[(← imports.getModuleIdxFor? checker).toNat]? == home)
  let .lit (.strVal certificate) := content env certificate | none
  guard (refutes (content env formula) certificate)

/-- Of the axioms that the submission declares or rests on, those that a certificate proves:
an item's number, or the name of an imported axiom. -/
def certified (walk : Walk) (env : Kernel.Environment) (submission : Table) : IO (Array Json) := do
  let mut names : Std.HashSet Name := {}
  for item in submission.items do names := names.insertMany (← walk.axioms env item.name)
  return names.toArray.filterMap fun name => do
    guard (certifies walk.imports env (← env.find? name).type)
    if (walk.imports.find? name).isSome then toJson name.toString
    else (submission.owner name).map toJson

end Judge
