import Common.Basic
import Common.Role
import Core.Traits
/-! What the syntax of a command says about it: what it declares and what it could observe. -/
open Lean Elab Parser

namespace Worker

/-- Offsets are from the command's first token. -/
structure Shape where
  role : Role
  name : Name
  traits : Traits
  /-- What stands before its `in` lasts only as long as the command. -/
  contained : Bool
  /-- Where the declaration starts after its docstring, where its body starts, and its end. -/
  head : Nat
  body : Nat
  size : Nat
  hasAttributes : Bool
  /-- A theorem whose attributes do not read its proof, and which is not a `rfl` lemma. -/
  opaqueProof : Bool
  deriving Inhabited

def Shape.declares (shape : Shape) : Bool := shape.role matches .theorem | .example | .declaration

/-- Where a command is, given the byte of its first token. -/
def Shape.describe (shape : Shape) (map : FileMap) (first : Nat) : Json :=
  json% { name: $(if shape.name.isAnonymous then "" else shape.name.toString),
          line: $((map.toPosition ⟨first + shape.head⟩).line), head: $(first + shape.head),
          body: $(first + shape.body), "end": $(first + shape.size) }

def safeKinds : List Name :=
  [``Command.declaration, `lemma, `Batteries.Tactic.Lemma.lemma, ``Command.mutual, ``Command.in,
   ``Command.namespace, ``Command.section, ``Command.end, ``Command.open, ``Command.export,
   ``Command.variable, ``Command.universe, ``Command.include, ``Command.omit, ``Command.set_option,
   ``Command.moduleDoc, ``Command.attribute, ``Command.check, ``Command.deriving,
   ``Command.grindPattern, `Lean.Parser.commandSeal__, `Lean.Parser.commandUnseal__,
   `Batteries.Tactic.Alias.alias, `Batteries.Tactic.Alias.aliasLR, ``Command.syntax,
   ``Command.syntaxAbbrev, ``Command.syntaxCat, ``Command.eoi, ``Command.addDocString,
   ``Command.recommended_spelling, `Lean.Parser.Command.assertNotExists, `commandAssert_not_exists_,
   ``Command.guardCmd, ``Command.notation, ``Command.mixfix, ``Command.macro, ``Command.macro_rules]

/-- Commands that change only the scope. -/
def scopeKinds : List Name :=
  [``Command.open, ``Command.set_option, ``Command.variable, ``Command.universe, ``Command.include,
   ``Command.omit]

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

/-- Attributes that make new declarations from the one that they stand on, and guess their names. -/
def derivingAttributes : List String :=
  ["to_additive", "to_dual", "to_fun", "simps", "simps!", "reassoc", "elementwise", "mk_iff"]

/-- Attributes that read the declaration that they stand on, and no other proof. -/
def selfAttributes : List String :=
  derivingAttributes ++ ["positivity", "norm_num", "app_delab", "app_unexpander"]

partial def collect (stx : Syntax) (keep : Syntax → Bool) (found : Array Syntax := #[]) :=
  stx.getArgs.foldl (fun found arg => collect arg keep found)
    (if keep stx then found.push stx else found)

def shapeOf (stx : Syntax) (scope : Command.Scope) : Shape :=
  let first := (startOf stx).getD 0
  let stop := (stopOf stx).getD first
  let all := parts stx
  let main := all.getLast!
  let declares := isDeclaration main
  let role := roleOf stx
  let body := (main[1].getArgs.find? isBody).filter fun _ => declares
  let attributes := (collect stx (·.isOfKind ``Term.attrInstance)).filterMap (firstToken ·[1])
  let known := attributes.all fun name =>
    safeAttributes.contains name || (declares && selfAttributes.contains name)
  let safeOptions := Id.run do
    for (option, value) in scope.opts do
      unless isSafeOption option || (option.getRoot == `linter && value == .ofBool false) do
        return false
    return true
  let unknown := all.filter (!safeKinds.contains ·.getKind)
  -- Verso docstrings cite names in a syntax of their own.
  let traits : Traits :=
    { searches := scope.opts.getBool `doc.verso || attributes.any derivingAttributes.contains
      reads := !safeOptions || !known || !unknown.isEmpty
      runs := unknown.any (firstToken · != some "#print") }
  -- Each command elaborates the `variable`s again.
  let traits := scope.varDecls.foldl (fun traits binder => traitsOf binder traits) (traitsOf stx traits)
  { role, name := if declares then declaredName main[1] scope else .anonymous
    traits := if known then traits else traits.addWord attributeWord
    contained := all.dropLast.all (scopeKinds.contains ·.getKind)
    head := ((startOf main[1]).filter fun _ => declares).getD first - first
    body := (body.bind startOf).getD stop - first, size := stop - first
    hasAttributes := !attributes.isEmpty
    opaqueProof := role == .theorem && attributes.all safeAttributes.contains
      && body.any (·[1].getId != `rfl) }

end Worker
