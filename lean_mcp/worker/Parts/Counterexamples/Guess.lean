import Lean
/-! Exact arithmetic on closed terms, a thousand times faster than a tactic.

It looks at no instance, so it only chooses which values are worth a proof. `none` is "unknown". -/
open Lean

namespace Worker.Counterexamples

def isWhole (type : Expr) : Bool := type.isConstOf ``Nat || type.isConstOf ``Int

def isNumeric (type : Expr) : Bool := isWhole type || type.isConstOf ``Rat || type.isConstOf `Real

partial def guessNumber (e : Expr) : Option Rat := do
  let e := e.consumeMData.headBeta
  if let .lit (.natVal n) := e then return n
  let args := e.getAppArgs
  let type ← args[0]?.filter isNumeric
  let name ← e.getAppFn.constName?
  if name == ``OfNat.ofNat then return ← guessNumber (← args[1]?)
  let b ← guessNumber (← args.back?)
  if [``Nat.cast, ``Int.cast, `Rat.cast].contains name then return b
  if name == ``Neg.neg then return -b
  if name == ``Inv.inv then return b⁻¹
  if name == `abs then return max b (-b)
  let a ← guessNumber (← args.pop.back?)
  match name with
  | ``HAdd.hAdd => return a + b
  | ``HMul.hMul => return a * b
  | ``HSub.hSub => return if type.isConstOf ``Nat then max (a - b) 0 else a - b
  | ``HDiv.hDiv => return if isWhole type then (a.num / b.num : Int) else a / b
  | ``HMod.hMod => guard (isWhole type); return (a.num % b.num : Int)
  | ``HPow.hPow =>
    guard (b.den == 1 && (a.num.natAbs * a.den).log2 * b.num.natAbs < 4096)
    return a ^ b.num
  | ``Max.max => return max a b
  | ``Min.min => return min a b
  | _ => none

partial def guessTruth (e : Expr) : Option Bool := do
  let e := e.consumeMData.headBeta
  let either (a b : Option Bool) := if a == true || b == true then some true else a *> b
  if let .forallE _ a b _ := e then
    guard !b.hasLooseBVars
    return ← either (not <$> guessTruth a) (guessTruth b)
  match e.getAppFn.constName?, e.getAppArgs with
  | ``True, _ => true
  | ``False, _ => false
  | ``Not, #[a] => not <$> guessTruth a
  | ``Or, #[a, b] => either (guessTruth a) (guessTruth b)
  | ``And, #[a, b] => not <$> either (not <$> guessTruth a) (not <$> guessTruth b)
  | ``Iff, #[a, b] => return (← guessTruth a) == (← guessTruth b)
  | name, args =>
    let (a, b) := (← guessNumber (← args.pop.back?), ← guessNumber (← args.back?))
    match ← name with
    | ``Eq => a == b
    | ``Ne => a != b
    | ``LE.le => decide (a ≤ b)
    | ``LT.lt => decide (a < b)
    | ``GE.ge => decide (b ≤ a)
    | ``GT.gt => decide (b < a)
    | ``Dvd.dvd => guard (args[0]?.any isWhole); b.num % a.num == 0
    | _ => none

end Worker.Counterexamples
