import Lean
/-! Exact arithmetic, a thousand times faster than a tactic.

It looks at no instance, so it only chooses which values are worth a proof. `none` is "unknown". -/
open Lean

namespace Worker.Counterexamples

def isWhole (type : Expr) : Bool := type.isConstOf ``Nat || type.isConstOf ``Int

def isNumeric (type : Expr) : Bool := isWhole type || type.isConstOf ``Rat || type.isConstOf `Real

/-- A value for each variable. -/
abbrev Point := Array Rat

def magnitude (a : Rat) : Rat := max a (-a)

inductive Number where
  | literal (value : Rat)
  | var (index : Nat)
  | unary (op : Rat → Option Rat) (a : Number)
  | binary (op : Rat → Rat → Option Rat) (a b : Number)

def Number.at (x : Point) : Number → Option Rat
  | .literal value => value
  | .var index => x[index]?
  | .unary op a => do op (← a.at x)
  | .binary op a b => do op (← a.at x) (← b.at x)

def unaryOp? (name : Name) : Option (Rat → Option Rat) :=
  match name with
  | ``Nat.cast | ``Int.cast | `Rat.cast => some some
  | ``Neg.neg => some (some <| -·)
  | ``Inv.inv => some (some ·⁻¹)
  | `abs | ``Int.natAbs => some (some <| magnitude ·)
  | ``Int.toNat => some (some <| max · 0)
  | ``Nat.succ => some (some <| · + 1)
  | `Int.floor => some fun a => some a.floor
  | `Int.ceil => some fun a => some a.ceil
  | `Nat.factorial => some fun a => do
    guard (a ≤ 100)
    return (a.num.toNat.fold (fun i _ product => product * (i + 1)) 1 : Nat)
  | _ => none

def binaryOp? (name : Name) (type : Expr) : Option (Rat → Rat → Option Rat) :=
  let total (op : Rat → Rat → Rat) := some fun a b => some (op a b)
  match name with
  | ``Nat.gcd | ``Int.gcd => total fun a b => Int.gcd a.num b.num
  | ``Nat.lcm | ``Int.lcm => total fun a b => Int.lcm a.num b.num
  | _ => if !isNumeric type then none else match name with
    | ``HAdd.hAdd => total (· + ·)
    | ``HMul.hMul => total (· * ·)
    | ``HSub.hSub => if type.isConstOf ``Nat then total fun a b => max (a - b) 0 else total (· - ·)
    | ``HDiv.hDiv => if isWhole type then total fun a b => (a.num / b.num : Int) else total (· / ·)
    | ``HMod.hMod => if isWhole type then total fun a b => (a.num % b.num : Int) else none
    | ``HPow.hPow => some fun a b => do
      guard (b.den == 1 && b.num.natAbs < 1 <<< 20 && (a.num.natAbs * a.den).log2 * b.num.natAbs < 4096)
      return a ^ b.num
    | ``Max.max => total max
    | ``Min.min => total min
    | _ => none

partial def Number.of (vars : Array Expr) (e : Expr) : Option Number := do
  let e := e.consumeMData.headBeta
  if let .lit (.natVal n) := e then return .literal n
  if e.isFVar then return .var (← vars.idxOf? e)
  let (name, args) := (← e.getAppFn.constName?, e.getAppArgs)
  if name == ``OfNat.ofNat then guard (isNumeric (← args[0]?)); return ← of vars (← args[1]?)
  if let (``OfScientific.ofScientific, #[type, _, digits, small, exponent]) := (name, args) then
    let (digits, exponent) := (← (← of #[] digits).at #[], ← (← of #[] exponent).at #[])
    guard (isNumeric type && exponent < 100)
    return .literal (digits * 10 ^ (if small.isConstOf ``true then -exponent.num else exponent.num))
  if let some op := unaryOp? name then
    guard (args.size == 1 || isNumeric (← args[0]?))
    return .unary op (← of vars (← args.back?))
  let op ← binaryOp? name (← args[0]?)
  return .binary op (← of vars (← args.pop.back?)) (← of vars (← args.back?))

inductive Sign where
  | zero | nonzero | negative | nonpositive

/-- A proposition whose negations are pushed into its comparisons. -/
inductive Formula where
  | unknown
  | is (sign : Sign) (a : Number)
  | and (a b : Formula)
  | or (a b : Formula)
  deriving Inhabited

def Formula.not : Formula → Formula
  | .unknown => .unknown
  | .is .zero a => .is .nonzero a
  | .is .nonzero a => .is .zero a
  | .is .negative a => .is .nonpositive (.unary (some <| -·) a)
  | .is .nonpositive a => .is .negative (.unary (some <| -·) a)
  | .and a b => .or a.not b.not
  | .or a b => .and a.not b.not

def isPrime? (n : Nat) : Option Bool := do
  guard (n < 1000000)
  return 2 ≤ n && (min n 1000).all fun d _ => d < 2 || n % d != 0

partial def Formula.of (vars : Array Expr) (e : Expr) : Formula := Option.getD (dflt := .unknown) do
  let e := e.consumeMData.headBeta
  let minus (a b : Expr) := return Number.binary (some <| · - ·) (← Number.of vars a) (← Number.of vars b)
  let multiple (a b : Number) := Formula.is .zero (.binary (fun a b => some (a.num % b.num : Int)) a b)
  if let .forallE _ a b _ := e then
    guard !b.hasLooseBVars
    return .or (of vars a).not (of vars b)
  match ← e.getAppFn.constName?, e.getAppArgs with
  | ``True, _ => return .is .zero (.literal 0)
  | ``False, _ => return .is .zero (.literal 1)
  | ``Not, #[a] => return (of vars a).not
  | ``Or, #[a, b] => return .or (of vars a) (of vars b)
  | ``And, #[a, b] => return .and (of vars a) (of vars b)
  | ``Iff, #[a, b] => let (a, b) := (of vars a, of vars b); return .or (.and a b) (.and a.not b.not)
  | ``Eq, #[_, a, b] => return .is .zero (← minus a b)
  | ``Ne, #[_, a, b] => return .is .nonzero (← minus a b)
  | ``LE.le, #[_, _, a, b] | ``GE.ge, #[_, _, b, a] => return .is .nonpositive (← minus a b)
  | ``LT.lt, #[_, _, a, b] | ``GT.gt, #[_, _, b, a] => return .is .negative (← minus a b)
  | ``Dvd.dvd, #[type, _, a, b] => guard (isWhole type); return multiple (← Number.of vars b) (← Number.of vars a)
  | `Nat.ModEq, #[n, a, b] | `Int.ModEq, #[n, a, b] => return multiple (← minus a b) (← Number.of vars n)
  | `Even, #[type, _, a] => guard (isWhole type); return multiple (← Number.of vars a) (.literal 2)
  | `Odd, #[type, _, a] => guard (isWhole type); return (multiple (← Number.of vars a) (.literal 2)).not
  | `Nat.Prime, #[a] =>
    return .is .nonzero (.unary (fun a => (isPrime? a.num.toNat).map (·.toNat)) (← Number.of vars a))
  | _, _ => none

def Sign.of (value : Rat) : Sign → Bool
  | .zero => value.num == 0
  | .nonzero => value.num != 0
  | .negative => value.num < 0
  | .nonpositive => value.num ≤ 0

def Formula.at (x : Point) : Formula → Option Bool
  | .unknown => none
  | .is sign a => (a.at x).map (sign.of ·)
  | .and a b => match a.at x with
    | some false => false
    | first => (b.at x).filter (!· || first.isSome)
  | .or a b => match a.at x with
    | some true => true
    | first => (b.at x).filter (· || first.isSome)

def guessTruth (e : Expr) : Option Bool := (Formula.of #[] e).at #[]

end Worker.Counterexamples
