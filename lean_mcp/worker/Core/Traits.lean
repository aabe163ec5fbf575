import Lean
/-! What a command could observe of the theorems before it: from its syntax, and from its run. -/
open Lean Elab

namespace Worker

/-- What some syntax or code could observe of earlier theorems, beyond the statements that it uses. -/
structure Traits where
  /-- It may read proofs or positions, or is not known not to. -/
  reads : Bool := false
  /-- It may depend on which theorems exist without naming them. -/
  searches : Bool := false
  /-- It may run the definitions that it mentions, as `#eval` does. -/
  runs : Bool := false
  /-- It may read other files, so its result is never kept. -/
  volatile : Bool := false
  /-- The components of the names that it has, and the last component of each syntax kind. -/
  words : Std.HashSet String := {}
  deriving Inhabited

def lastWord : Name → String
  | .str _ word => word
  | _ => ""

def Traits.addWord (traits : Traits) (word : String) : Traits :=
  if traits.words.contains word then traits else { traits with words := traits.words.insert word }

/-- Words that stand for a command that shows a term, and for one with an unknown attribute. -/
def printsWord := "(prints)"
def attributeWord := "(attribute)"

def Traits.addWords (traits : Traits) : Name → Traits
  | .str parent word => (traits.addWords parent).addWord word
  | .num parent _ => traits.addWords parent
  | .anonymous => traits

/-- Options that are known not to make Lean look into a proof, search, or print a position. -/
def isSafeOption (option : Name) : Bool :=
  let option := option.replacePrefix `weak .anonymous
  [`pp, `format, `linter, `warn, `warning, `warningAsError, `maxHeartbeats, `maxRecDepth, `maxErrors,
    `maxSynthPendingDepth, `synthInstance, `exponentiation, `autoImplicit, `relaxedAutoImplicit,
    `hygiene, `quotPrecheck, `Elab.async, `internal, `experimental, `compiler, `bootstrap, `sat,
    `genSizeOf, `genSizeOfSpec, `genInjectivity, `genCtorIdx, `allowUnsafeReducibility, `doc,
    `checkBinderAnnotations, `smartUnfolding, `simprocs, `grind, `mvcgen, `cbv, `aesop, `structure,
    `structureDiamondWarning, `inductive, `match, `deriving, `autoLift, `tactic.hygienic,
    `tactic.customEliminators, `tactic.skipAssignedInstances, `mathlib.tactic, `push_neg,
    `backward.isDefEq, `backward.defeqAttrib, `backward.privateInPublic, `backward.inferInstanceAs,
    `backward.do, `backward.split, `backward.match].any (·.isPrefixOf option) &&
  ![`pp.sorrySource, `pp.all, `pp.raw, `linter.all, `linter.minImports, `linter.upstreamableDecl,
    `linter.tacticAnalysis, `linter.countHeartbeats].any (·.isPrefixOf option)

/-- Adds a keyword. The lists cover the tactics and terms of Lean and of `isKnownModule`. -/
def Traits.addToken (traits : Traits) (token : String) : Traits :=
  match token with
  | "run_tac" | "by_elab" | "run_tacq" | "by_elabq" | "eval%" | "from_lrat" =>
    { traits with reads := true, runs := true }
  | "with_unfolding_all" => { traits with reads := true }
  | "native_decide" | "#guard" => { traits with runs := true }
  | "include_str" | "bv_check" => { traits with volatile := true }
  | "hint" | "observe" | "∎" => { traits with searches := true }
  | _ => if token.front.isAlpha && token.contains '?' then { traits with searches := true } else traits

/-- Whether Lean gives such names to the parts of a proof. -/
def isAuxiliaryWord (word : String) : Bool :=
  ["match_", "proof_", "omega_", "_proof_", "_simp_"].any (word.startsWith ·) && word.back.isDigit

/-- Adds a component of a name, which may be a tactic's flag or show how a theorem was proved. -/
def Traits.addComponent (traits : Traits) (word : String) : Traits :=
  { traits.addWord word with
    reads := traits.reads || word == "kernel" || isAuxiliaryWord word
    runs := traits.runs || word == "native"
    searches := traits.searches || word == "suggestions" || word == "locals" }

def Traits.addName (traits : Traits) : Name → Traits
  | .str parent word =>
    let traits := (traits.addName parent).addComponent word
    if word.startsWith "_" && !parent.isAnonymous then { traits with reads := true } else traits
  | .num parent _ => traits.addName parent
  | .anonymous => traits

/-- What some syntax spells. -/
partial def traitsOf (stx : Syntax) (traits : Traits := {}) : Traits :=
  match stx with
  | .ident _ _ name _ => traits.addName name.eraseMacroScopes
  | .atom _ token => traits.addToken token
  | .node _ kind args =>
    let sets := lastWord kind == "set_option" && !isSafeOption stx[1].getId.eraseMacroScopes
    let traits := if sets then { traits with reads := true } else traits
    args.foldl (fun traits arg => traitsOf arg traits) (traits.addWord (lastWord kind))
  | .missing => traits

/-- What a command did, by its info trees. These have what macros and auto-params expanded to. -/
structure Trace where
  /-- The syntax that was elaborated, with each name that was resolved or failed to resolve. -/
  traits : Traits := {}
  /-- The constants that names resolved to. -/
  constants : NameHashSet := {}
  /-- The macros and elaborators that took a whole command. -/
  handlers : Array Name := #[]
  deriving Inhabited

def Trace.addSyntax (trace : Trace) (stx : Syntax) : Trace :=
  let shallow (traits : Traits) : Syntax → Traits
    | .ident _ _ name _ => traits.addWords name.eraseMacroScopes
    | .atom _ token => traits.addToken token
    | stx => traits.addWord (lastWord stx.getKind)
  { trace with traits := stx.getArgs.foldl shallow (shallow trace.traits stx) }

partial def Trace.add (trace : Trace) : InfoTree → Trace
  | .context _ tree => trace.add tree
  | .hole _ => trace
  | .node info children =>
    let trace := trace.addSyntax info.stx
    children.foldl Trace.add <| match info with
      | .ofTermInfo { expr, .. } => match expr.consumeMData.getAppFn with
        | .const name _ => { trace with constants := trace.constants.insert name }
        | _ => trace
      | .ofCommandInfo { elaborator, .. } => { trace with handlers := trace.handlers.push elaborator }
      | .ofOptionInfo { optionName, .. } =>
        if isSafeOption optionName then trace else { trace with traits.reads := true }
      | _ => trace

end Worker
