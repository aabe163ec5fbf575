import Counterexamples.Guess
/-! A search for numbers that meet hypotheses and miss a conclusion, where few do.

Equations are solved for some variables. The others move so as to shrink the margin by which the
conclusion holds, and then become the simplest fractions that will do. -/
open Lean

namespace Worker.Counterexamples

def toFloat (a : Rat) : Float := Float.ofInt a.num / a.den.toFloat

/-- How far a formula is from holding: 0 if it does, or might. -/
def Formula.gap (x : Point) : Formula → Float
  | .unknown => 0
  | .is sign a => match a.at x with
    | some value => if sign.of value then 0 else 1e-9 + (toFloat value).abs
    | none => 1e30
  | .and a b => a.gap x + b.gap x
  | .or a b => min (a.gap x) (b.gap x)

def Formula.equations : Formula → Array Number
  | .is .zero a => #[a]
  | .and a b => a.equations ++ b.equations
  | _ => #[]

/-- The fraction with the least denominator between two numbers. -/
partial def simplestBetween (low high : Rat) : Rat :=
  if low ≤ 0 && 0 ≤ high then 0
  else if high < 0 then -simplestBetween (-high) (-low)
  else if low.ceil ≤ high then low.ceil
  else low.floor + (simplestBetween (high - low.floor)⁻¹ (low - low.floor)⁻¹)⁻¹

def nearestOver (denominator : Nat) (a : Rat) : Rat := mkRat (a * denominator + 1 / 2).floor denominator

structure Puzzle where
  types : Array Expr
  hypotheses : Formula
  /-- The negated conclusion. -/
  wanted : Formula
  equations : Array Number := hypotheses.equations ++ wanted.equations

/-- The state is how many more points may be looked at. -/
abbrev PuzzleM := ReaderT Puzzle (StateM Nat)

def whole (i : Nat) : PuzzleM Bool := return isWhole (← read).types[i]!

def spend : PuzzleM Unit := modify (· - 1)

def residuals (x : Point) : OptionT PuzzleM (Array Rat) := do
  spend
  OptionT.mk <| pure <| (← read).equations.mapM (·.at x)

/-- One step of Newton's method, which moves the earliest variables of `order` that it can. -/
def newtonStep (order : Array Nat) (x : Point) (errors : Array Rat) : OptionT PuzzleM Point := do
  let mut errors := errors
  -- Each has its equation, its effect on all equations, and the move that has this effect.
  let mut pivots : Array (Nat × Array Rat × Point) := #[]
  let less (a : Array Rat) (factor : Rat) (b : Array Rat) := a.zipWith (· - factor * ·) b
  let mut result := x
  for i in order do
    if errors.all (· == 0) then break
    let mut move := (x.map fun _ => (0 : Rat)).set! i (if ← whole i then 1 else mkRat 1 4096)
    let mut effect := less (← residuals (less x (-1) move)) 1 (← residuals x)
    for (row, known, how) in pivots do
      let factor := effect[row]! / known[row]!
      (effect, move) := (less effect factor known, less move factor how)
    let some row := effect.findIdx? (· != 0) | continue
    pivots := pivots.push (row, effect, move)
    let factor := errors[row]! / effect[row]!
    (errors, result) := (less errors factor effect, less result factor move)
  result.mapIdxM fun i a => return if ← whole i then nearestOver 1 a else a

/-- A point near `x` that meets the equations, if `steps` lead to one. Or else `x`. -/
def solve (order : Array Nat) (x : Point) (steps : Nat) : PuzzleM Point := do
  if (← read).equations.isEmpty then return x
  let solved? ← OptionT.run do
    let mut (y, errors) := (x, ← residuals x)
    for _ in [:steps] do
      if errors.all (· == 0) then break
      y ← newtonStep order y errors
      errors ← residuals y
      -- Rounding keeps the numbers short, and lands on a rational root once it is near.
      if steps > 1 && errors.any (· != 0) then
        y := y.map fun a => simplestBetween (a - mkRat 1 10000000) (a + mkRat 1 10000000)
        guard (y.all (magnitude · < 1000000000000))
        errors ← residuals y
    guard (errors.all (· == 0))
    return y
  return solved?.getD x

structure Scored where
  point : Point
  /-- The gap of the hypotheses, which counts before that of the negated conclusion. -/
  unmet : Float
  margin : Float

def Scored.won (s : Scored) : Bool := s.unmet == 0 && s.margin == 0

def Scored.beats (a b : Scored) : Bool := a.unmet < b.unmet || a.unmet == b.unmet && a.margin < b.margin

/-- Solves the equations, if it can without moving the variable `kept`. -/
def score (x : Point) (kept : Nat) (steps := 1) : PuzzleM Scored := do
  let puzzle ← read
  let point ← solve ((Array.range x.size).map fun i => (kept + x.size - 1 - i) % x.size) x steps
  let outside := (point.zip puzzle.types).any fun (a, type) => a < 0 && type.isConstOf ``Nat
  let unmet := if outside then 1e40 else puzzle.hypotheses.gap point
  spend
  return { point, unmet, margin := if unmet == 0 then puzzle.wanted.gap point else 0 }

/-- Moves one variable at a time, or all together, by steps that grow while they help. -/
def descend (start : Scored) : PuzzleM Scored := do
  let mut (best, step) := (start, (1 : Rat))
  let count := start.point.size
  for _ in [:60] do
    if best.won || (← get) == 0 || step < mkRat 1 4096 then break
    let before := best
    for i in [:count + min 1 (count - 1)] do
      for change in [step, -step] do
        let moved ← best.point.mapIdxM fun j a =>
          return if (i == j || i == count) && (change.den == 1 || !(← whole j)) then a + change else a
        if moved == best.point then continue
        let next ← score moved i
        if next.beats best then best := next; break
    step := if best.beats before then step * 2 else step / 4
  return best

/-- A winner with small denominators near `near`. A tight bound is missed at just one such point. -/
def simplify (near : Scored) : PuzzleM Scored := do
  for denominator in [1:13] do
    let rounded ← score (near.point.map (nearestOver denominator)) 0
    if rounded.won then return rounded
  let mut best := near
  for i in [:near.point.size] do
    for digits in [1:14] do
      let (a, width) := (best.point[i]!, mkRat 1 (2 ^ digits))
      let simpler := simplestBetween (a - width) (a + width)
      if simpler.den ≥ a.den then break
      let next ← score (best.point.set! i simpler) i
      if next.won then best := next; break
  return best

/-- Up to `most` points that may be counterexamples. `hints` are the statement's own numbers. -/
def Puzzle.search (puzzle : Puzzle) (hints : Array Nat) (fuel most : Nat) : Array Point :=
  let count := puzzle.types.size
  let search : PuzzleM (Array Point) := do
    let mut (found, random) := (#[], mkStdGen)
    let allWhole := puzzle.types.all isWhole
    for round in [:40] do
      if found.size ≥ most || (← get) ≤ (if allWhole then fuel * 2 / 3 else 0) then break
      let mut start := #[]
      for i in [:count] do
        let (a, next) := randNat random 0 1000000
        random := next
        let size : Rat := if a % 3 == 0 then hints[a / 3 % hints.size]?.getD 1 else (a / 3 % (round + 2) : Nat)
        let size := if ← whole i then size else size / (a / 7 % 4 + 1 : Nat)
        let signed := if a / 11 % 4 == 0 && !puzzle.types[i]!.isConstOf ``Nat then -size else size
        start := start.push (if round == 0 then 1 else signed)
      let best ← descend (← score start round (steps := 12))
      let best ← if best.unmet < 1e-2 then simplify best else pure best
      if best.won && !found.contains best.point then found := found.push best.point
    -- Remainders and primes give no slope to follow, so whole numbers are also counted through.
    let base := ((fuel / 2).toFloat ^ (1 / count.toFloat)).toUInt64.toNat + 1
    for n in [:if allWhole then base ^ count else 0] do
      if found.size ≥ most || (← get) == 0 then break
      let next ← score ((Array.range count).map fun i => (n / base ^ i % base : Nat)) 0 (min 1 (count - 1))
      if next.won && !found.contains next.point then found := found.push next.point
    return found
  (search.run puzzle).run' fuel

end Worker.Counterexamples
