import Exporter.Data
/-! The open places of a problem, and the literals that a submission may put into them. -/
open Lean Meta

namespace Worker.Export

/-- A term of a hidden import cannot be typed here. It is then compared exactly. -/
def isKnownProof (e : Expr) : MetaM Bool := try isProof e catch _ => pure false

/-- The state says whether a `sorry` stood for data. -/
abbrev BlankM := MonadCacheT ExprStructEq Expr (StateRefT Bool MetaM)

/-- Wraps each proof in a blank and, with `holes`, each other `sorry`. -/
partial def withBlanks (holes : Bool) (e : Expr) : BlankM Expr :=
  checkCache (ExprStructEq.mk e) fun _ => do
    let go := withBlanks holes
    let under (body x : Expr) := return (← go (body.instantiate1 x)).abstract #[x]
    if ← isKnownProof e then return blank e
    if holes && e.getAppFn.isConstOf ``sorryAx then set true; return blank e
    -- The tactic that proves a field by default is as little a part of the meaning as its proof.
    if let .app field@(.app (.const ``autoParam [.zero]) _) tactic := e then
      return .app (← go field) (blank tactic)
    match e with
    | .app .. => return mkAppN (← go e.getAppFn) (← e.getAppArgs.mapM go)
    | .lam n type body info =>
      return .lam n (← go type) (← withLocalDecl n info type (under body)) info
    | .forallE n type body info =>
      return .forallE n (← go type) (← withLocalDecl n info type (under body)) info
    | .letE n type value body nondep =>
      return .letE n (← go type) (← go value) (← withLetDecl n type value (under body)) nondep
    | .proj type i x => return .proj type i (← go x)
    | .mdata _ x => go x
    | _ => return e

structure Blanked where
  declaration : Declaration
  sorryInType : Bool
  sorryInData : Bool

def blanked (declaration : Declaration) (proof holes : Bool) : MetaM Blanked := do
  let mark (e : Expr) := (withBlanks holes e).run.run false
  let both (type value : Expr) (make : Expr → Expr → Declaration) : MetaM Blanked := do
    let (type, sorryInType) ← mark type
    let (value, sorryInData) ← if proof then pure (value, false) else mark value
    return { declaration := make type value, sorryInType, sorryInData }
  match declaration with
  | .thmDecl c => both c.type c.value fun type value => .thmDecl { c with type, value }
  | .defnDecl c => both c.type c.value fun type value => .defnDecl { c with type, value }
  | .opaqueDecl c => both c.type c.value fun type value => .opaqueDecl { c with type, value }
  | .axiomDecl c => both c.type (.sort .zero) fun type _ => .axiomDecl { c with type }
  | .inductDecl levels parameters block isUnsafe =>
    let markAll : BlankM _ := block.mapM fun t => return { t with
      type := ← withBlanks holes t.type
      ctors := ← t.ctors.mapM fun c => return { c with type := ← withBlanks holes c.type } }
    let (block, sorryInType) ← markAll.run.run false
    return ⟨.inductDecl levels parameters block isUnsafe, sorryInType, false⟩
  | _ => return ⟨declaration, false, false⟩

def isWholeSorry : Expr → Bool
  | .lam _ _ body _ | .mdata _ body => isWholeSorry body
  | e => e.getAppFn.isConstOf ``sorryAx

/-- The literal that a term looks like, as a list of tokens in prefix order. Instances are ignored:
the problem is elaborated with this literal, and the judge compares the two terms. -/
partial def literal (e : Expr) : StateT (Array Json) Option Unit := do
  guard ((← get).size < 20000)
  let push (kind text : String) : StateT (Array Json) Option Unit :=
    modify (·.push (toJson [kind, text]))
  let digits (n : Expr) : Option String := n.consumeMData.rawNatLit?.map toString
  match e with
  | .mdata _ e => literal e
  | .letE _ _ value body _ => literal (body.instantiate1 value)
  | .lit (.natVal n) => push "raw" (toString n)
  | .lit (.strVal s) => push "string" s
  | _ =>
    match e.getAppFn.constName?, e.getAppArgs with
    | ``OfNat.ofNat, #[_, n, _] => push "numeral" (← digits n)
    | ``OfScientific.ofScientific, #[_, _, mantissa, sign, exponent] =>
      let sign := if sign.isConstOf ``true then "-" else ""
      push "numeral" s!"{← digits mantissa}e{sign}{← digits exponent}"
    | ``Neg.neg, #[_, _, x] => push "negative" ""; literal x
    | ``Prod.mk, #[_, _, a, b] => push "pair" ""; literal a; literal b
    | ``List.cons, #[_, a, rest] => push "cons" ""; literal a; literal rest
    | ``List.nil, #[_] => push "nil" ""
    | ``true, #[] => push "truth" "true"
    | ``false, #[] => push "truth" "false"
    | ``True, #[] => push "truth" "True"
    | ``False, #[] => push "truth" "False"
    | _, _ => failure

end Worker.Export
