import Exporter.Role
import Worker.Basic
/-! What the syntax of a command says about it: what it declares and what it could observe. -/
open Lean Elab Parser

namespace Worker

/-- What a command could observe of the theorems before it, beyond their statements. -/
structure Traits where
  /-- It may read proofs or positions, or is of a kind that we do not know. -/
  reads : Bool := false
  /-- It may depend on which theorems exist without naming them. -/
  searches : Bool := false
  /-- Every component of every identifier. -/
  words : Std.HashSet String := {}
  deriving Inhabited

def Traits.add (a b : Traits) : Traits :=
  { reads := a.reads || b.reads, searches := a.searches || b.searches,
    words := b.words.fold (·.insert ·) a.words }

/-- Offsets are from the command's first token. -/
structure Shape where
  role : Role
  name : Name
  traits : Traits
  /-- It defines syntax or code that later commands can run, so they share its traits. -/
  spreads : Bool
  /-- It reads another file, so its result is never kept. -/
  volatile : Bool
  /-- Where the declaration starts after its docstring, where its body starts, and its end. -/
  head : Nat
  body : Nat
  size : Nat
  hasAttributes : Bool
  /-- A theorem whose proof nothing reads and whose proof declares nothing. -/
  opaqueProof : Bool
  deriving Inhabited

def Shape.declares (shape : Shape) : Bool := shape.role matches .theorem | .example | .declaration

def safeKinds : List Name :=
  [``Command.declaration, `lemma, `Batteries.Tactic.Lemma.lemma, ``Command.mutual, ``Command.in,
   ``Command.namespace, ``Command.section, ``Command.end, ``Command.open, ``Command.export,
   ``Command.variable, ``Command.universe, ``Command.include, ``Command.omit, ``Command.set_option,
   ``Command.moduleDoc, ``Command.attribute, ``Command.check, ``Command.deriving,
   ``Command.grindPattern, `Lean.Parser.commandSeal__, `Lean.Parser.commandUnseal__,
   `Batteries.Tactic.Alias.alias, `Batteries.Tactic.Alias.aliasLR, ``Command.syntax,
   ``Command.syntaxAbbrev, ``Command.syntaxCat, ``Command.eoi, ``Command.addDocString,
   ``Command.recommended_spelling, `Lean.Parser.Command.assertNotExists, `commandAssert_not_exists_]

def macroKinds : List Name :=
  [``Command.notation, ``Command.mixfix, ``Command.macro, ``Command.macro_rules]

def codeKinds : List Name :=
  [``Command.elab, ``Command.elab_rules, ``Lean.runCmd, ``Lean.runElab, ``Lean.runMeta]

/-- Attributes that look only at a statement, by their first token. -/
def safeAttributes : List String :=
  ["simp", "grind", "grind!", "ext", "instance", "inline", "always_inline", "macro_inline",
   "noinline", "specialize", "reducible", "irreducible", "semireducible", "instance_reducible",
   "implicit_reducible", "expose", "no_expose", "deprecated", "congr", "refl", "symm", "trans",
   "csimp", "norm_cast", "push_cast", "coe", "elab_as_elim", "induction_eliminator",
   "cases_eliminator", "match_pattern", "inherit_doc", "wf_preprocess", "simp_proc", "gcongr",
   "mono", "bound", "fun_prop", "continuity", "measurability", "aesop", "nolint", "push", "spec",
   "suggest_for", "nontriviality", "bitvec_to_nat", "int_toBitVec", "lia", "bv_normalize",
   "extern", "export", "implemented_by", "default_instance", "unbox", "tagged_return", "nospecialize",
   "cbv_eval", "cbv_opaque", "bool_to_prop", "stacks", "wikidata", "pp_nodot", "pp_with_univ"]

/-- Attributes that read the declaration that they stand on, and no other proof. -/
def selfAttributes : List String :=
  ["to_additive", "to_dual", "to_fun", "simps", "simps!", "reassoc", "elementwise", "mk_iff",
   "positivity", "norm_num", "app_delab", "app_unexpander"]

/-- Options under which Lean may look into a proof or print its position. -/
def readsProofs (option : Name) : Bool :=
  let harmless := [`backward.isDefEq, `backward.defeqAttrib, `backward.privateInPublic]
  [`backward, `deprecated, `diagnostics, `pp.sorrySource, `pp.all, `linter.minImports,
    `linter.upstreamableDecl].any (·.isPrefixOf option) && !harmless.any (·.isPrefixOf option)

/-- Besides those that end in `?`. `to_additive existing` finds a theorem by a name that it guesses. -/
def searchingTokens : List String := ["hint", "observe", "∎", "existing"]

def codeAttributes : List String := ["macro", "tactic", "term_elab", "command_elab"]

partial def collect (stx : Syntax) (keep : Syntax → Bool) (found : Array Syntax := #[]) :=
  stx.getArgs.foldl (fun found arg => collect arg keep found)
    (if keep stx then found.push stx else found)

/-- Adds a name. Auxiliary names show how a theorem was proved. -/
def Traits.addName (traits : Traits) : Name → Traits
  | .str parent word =>
    let auxiliary := word.startsWith "match_" || word.startsWith "proof_"
      || (word.startsWith "_" && !parent.isAnonymous)
    let traits := traits.addName parent
    { reads := traits.reads || auxiliary || word == "kernel"
      searches := traits.searches || word == "suggestions" || word == "locals"
      words := traits.words.insert word }
  | .num parent _ => traits.addName parent
  | .anonymous => traits

partial def traitsOf (stx : Syntax) (traits : Traits := {}) : Traits :=
  match stx with
  | .ident _ _ name _ => { traits with reads := traits.reads || readsProofs name }.addName name
  | .atom _ text =>
    if text == "run_tac" || text == "by_elab" then { traits with reads := true }
    else if text.front.isAlpha && (text.endsWith "?" || text.endsWith "?!")
      || searchingTokens.contains text then { traits with searches := true }
    else traits
  | _ => stx.getArgs.foldl (fun traits arg => traitsOf arg traits) traits

def shapeOf (stx : Syntax) (scope : Command.Scope) : Shape :=
  let first := (startOf stx).getD 0
  let stop := (stopOf stx).getD first
  let all := parts stx
  let main := all.getLast!
  let declares := isDeclaration main
  let role := roleOf stx
  let body := (main[1].getArgs.find? isBody).filter fun _ => declares
  let attributes := (collect stx (·.isOfKind ``Term.attrInstance)).filterMap (firstToken ·[1])
  let known (name : String) := safeAttributes.contains name
    || (declares && selfAttributes.contains name)
  let isMacro := all.any (macroKinds.contains ·.getKind)
  let isCode := all.any (codeKinds.contains ·.getKind) || attributes.any codeAttributes.contains
  let legacy := Id.run do
    for (option, _) in scope.opts do
      if readsProofs option then return true
    return false
  -- Verso docstrings cite names in a syntax of their own.
  let traits := traitsOf stx { searches := scope.opts.getBool `doc.verso }
  let reads := traits.reads || legacy || !attributes.all known
    || all.any fun part => !safeKinds.contains part.getKind && !macroKinds.contains part.getKind
  { role, name := if declares then declaredName main[1] scope else .anonymous
    traits := { traits with reads }, spreads := isMacro || isCode
    volatile := (stx.find? (·.isOfKind ``Lean.includeStr)).isSome
    head := ((startOf main[1]).filter fun _ => declares).getD first - first
    body := (body.bind startOf).getD stop - first, size := stop - first
    hasAttributes := !attributes.isEmpty
    opaqueProof := role == .theorem && !reads && attributes.all safeAttributes.contains
      && body.any fun body => body[1].getId != `rfl
        && (body.find? (·.isOfKind ``Term.letRecDecl)).isNone }

end Worker
