import Counterexamples.Settle
/-! The values to try for a variable: from Python's table, from the statement, or from constructors. -/
open Lean Elab Meta

namespace Worker.Counterexamples

def Value.text (value : Value) : MetaM String := do
  if let some text := value.text? then return text
  withOptions (pp.fieldNotation.set · false) do return (← ppExpr value.term).pretty 1000

/-- The literals of a statement, and of the definitions that it rests on. -/
structure Hints where
  numbers : Array Nat
  texts : Array String

def Hints.of (statement : Expr) : SearchM Hints := do
  let found ← IO.mkRef ({ numbers := #[], texts := #[] } : Hints)
  for e in #[statement] ++ (← projectDefinitions statement).map (·.value) do
    e.forEach fun part => found.modify fun hints =>
      match part with
      | .lit (.natVal n) => { hints with numbers := hints.numbers.push n }
      | .lit (.strVal text) => { hints with texts := hints.texts.push text }
      | .app (.const ``Char.ofNat _) (.lit (.natVal n)) =>
        { hints with texts := hints.texts.push (.singleton (.ofNat n)) }
      | _ => hints
  let hints ← found.get
  return { numbers := (hints.numbers.toList.eraseDups.take 12).toArray,
           texts := ((hints.texts.toList.filter (·.length ≤ 12)).eraseDups.take 6).toArray }

/-- What a later hypothesis, `x = 3` or `∀ a, x a = 2 * a`, says that the variable bound over `rest` is. -/
def definedIn (rest : Expr) (depth := 0) : Option Expr :=
  let rec value (claim : Expr) (bound : Nat) : Option Expr :=
    match claim with
    | .forallE name type body binder => (value body (bound + 1)).map (.lam name type · binder)
    | .mdata _ claim => value claim bound
    | _ => claim.eq?.bind fun (_, left, right) =>
      if left == mkAppRev (.bvar (depth + bound)) ((Array.range bound).map .bvar) then right else none
  match rest with
  | .forallE _ domain body _ => (value domain 0).filter (!·.hasLooseBVars) <|> definedIn body (depth + 1)
  | .mdata _ rest => definedIn rest depth
  | _ => none

def below (bound : Nat) : SearchM Nat := modifyGet fun t =>
  let (n, random) := randNat t.random 0 (bound - 1)
  (n, { t with random })

def pick (items : Array α) : SearchM (Option α) := return items[← below items.size]?

def written (type : Expr) (text : String) : SearchM (Option Value) :=
  Option.map ({ term := ·, text? := text }) <$> attempt do
    Term.withSynthesize <| Term.elabTermEnsuringType (← parseAs `term text) type

def remembered (type : Expr) (make : SearchM (Array Value)) : SearchM (Array Value) := do
  if let some known := (← get).pools[type]? then return known
  let pool ← make
  if ← inTime then modify fun t => { t with pools := t.pools.insert type pool }
  return pool

/-- The table's values for a type, if it has any, with those that the statement suggests. -/
def listed (hints : Hints) (type : Expr) : SearchM (Option (Array Value)) := do
  let head := match ← whnfR type with
    | .sort level => if level.isAlwaysZero then "Prop" else "Type"
    | .forallE .. => "→"
    | other => toString other.getAppFn.constName
  let .ok texts := (← read).values.getObjValAs? (Array String) head | return none
  some <$> remembered type do
    let texts := match head with
      | "String" => texts.extract 0 2 ++ hints.texts.map String.quote ++ texts
      | "Char" => texts.extract 0 1 ++ (hints.texts.flatMap fun (text : String) => text.toList.toArray).map Char.quote ++ texts
      | _ => if texts.contains "2" then texts ++ hints.numbers.flatMap fun n => #[n, n + 1, n - 1].map toString
             else texts
    texts.toList.eraseDups.toArray.filterMapM (written type)

/-- A random value with about `size` nested constructors, and a weight that is less for a simpler one. -/
partial def draw (hints : Hints) (type : Expr) (size : Nat) (depth := 0) : OptionT SearchM (Expr × Nat) := do
  guard (depth < 24)
  if ← isProp type then
    let some (true, proof) ← OptionT.lift (evaluate type) | failure
    return (proof, 0)
  if let some pool ← OptionT.lift (listed hints type) then
    let place ← below (min pool.size (if size < 6 then size + 2 else pool.size))
    return ((← OptionT.mk (pure pool[place]?)).term, place)
  let type ← whnf type
  let .const name levels := type.getAppFn | failure
  let .inductInfo info ← getConstInfo name | failure
  if name == ``Array then
    let (items, weight) ← draw hints (mkApp (.const ``List levels) type.appArg!) size depth
    return (mkApp2 (.const ``List.toArray levels) type.appArg! items, weight)
  let constructors ← info.ctors.toArray.mapM fun name => do
    let term := mkAppN (.const name levels) (type.getAppArgs.extract 0 info.numParams)
    let rec recursive : Expr → Nat
      | .forallE _ field rest _ =>
        recursive rest + (field.find? (·.constName?.any info.all.contains)).isSome.toNat
      | _ => 0
    return (term, recursive (← getConstInfo name).type)
  let grows := size > 0 && (← below (size + 2)) > 0
  let fitting := constructors.filter fun (_, branches) => (branches > 0) == grows
  let (constructor, branches) ← OptionT.mk (pick (if fitting.isEmpty then constructors else fitting))
  let mut (term, weight, rest) := (constructor, 1, ← inferType constructor)
  repeat
    let .forallE _ field body _ := rest | break
    let inner := (field.find? (·.constName?.any info.all.contains)).isSome || (← OptionT.lift (listed hints field)).isNone
    let size := if inner && branches > 0 then (size - 1) * 2 / (branches + 1) else size
    let (value, more) ← draw hints field size (depth + 1)
    (term, weight, rest) := (.app term value, weight + more, body.instantiate1 value)
  guard (info.numIndices == 0 || (← isDefEq rest type))
  return (term, weight)

/-- The simplest first. -/
def valuesOf (hints : Hints) (type : Expr) (isInstance : Bool) : SearchM (Array Value) := do
  if isInstance then
    return ← remembered type do return (← attempt (synthInstance type)).toArray.map ({ term := ·, text? := "" })
  if let some pool ← listed hints type then return pool
  remembered type do
    let mut drawn : Std.HashMap Expr Nat := {}
    for i in [:160] do
      unless ← inTime do break
      if i == 40 && drawn.isEmpty then break
      if let some (term, weight) ← (draw hints type (i / 20 + 1)).run then drawn := drawn.insert term weight
    let sorted := drawn.toArray.qsort fun (a, light) (b, heavy) => light < heavy || light == heavy && a.lt b
    return sorted.map ({ term := ·.1 })

end Worker.Counterexamples
