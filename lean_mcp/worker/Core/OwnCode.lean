import Common.Syntax
import Core.Fresh
/-! Whether a command of a problem or submission may run that text's own code. -/
open Lean

namespace Worker.Export

open Parser.Command in
/-- Commands that only hand their parts to the libraries' elaborators. -/
partial def isPlainCommand (stx : Syntax) : Bool :=
  if stx.isOfKind ``«in» then isPlainCommand stx[0] && isPlainCommand stx[2]
  else if stx.isOfKind ``«mutual» then stx[1].getArgs.all isPlainCommand
  else [``declaration, ``«open», ``«namespace», ``«section», ``«end», ``«variable», ``«universe»,
    ``«set_option», ``«attribute», ``«export», ``«include», ``«omit», ``«notation», ``mixfix,
    ``moduleDoc, ``«deriving», ``check, ``print, ``printAxioms, ``grindPattern, ``eoi, ``exit,
    ``Parser.Command.addDocString, ``Parser.Command.recommended_spelling, `lemma, `Batteries.Tactic.Lemma.lemma,
    `Batteries.Tactic.Alias.alias, `Lean.Parser.Command.import, ``synth, `Lean.reduceCmd].contains stx.getKind

def plainAttributes : List String :=
  ["simp", "grind", "ext", "reducible", "irreducible", "implicit_reducible", "instance_reducible",
   "inline", "always_inline", "specialize", "instance", "expose", "norm_cast", "push_cast", "coe",
   "match_pattern", "elab_as_elim", "induction_eliminator", "cases_eliminator", "refl", "symm",
   "trans", "congr", "deprecated", "inherit_doc", "simps", "to_additive", "gcongr", "fun_prop",
   "continuity", "measurability", "mk_iff", "bound", "mono"]

def evaluatingTokens : List String :=
  ["by_elab", "unsafe", "native", "native_decide", "bv_decide", "bv_decide?", "bv_check", "eval%",
   "plausible", "reduceBool", "reduceNat", "ofReduceBool", "ofReduceNat"]

/-- A command or attribute that is not known to be plain counts as running code. -/
def mayRunOwnCode (command : Syntax) : Bool :=
  !isPlainCommand command || (nodesOf command).any fun
    | .atom _ text => evaluatingTokens.contains text || text.startsWith "run_"
    | .ident _ _ (.str _ last) _ => evaluatingTokens.contains last
    | stx => stx.isOfKind ``Parser.Term.attrInstance &&
        !(tokensOf stx[1])[0]?.any plainAttributes.contains

/-- A library tactic can be told to run such a definition by name, with no attribute. -/
def isProgram (info : ConstantInfo) : Bool :=
  (info.type :: (valueOf info).toList).any fun e => e.getUsedConstants.any fun used =>
    [`IO, `EIO, `BaseIO, `Lean.Elab, `Lean.Meta, `Lean.Core].any (·.isPrefixOf used)

/-- Elaborates the text. If its own code may run, Python is first told not to use this process again. -/
def elaborateGuarded (r : Request) : IO Elaborated := do
  let inspected ← IO.mkRef 0
  let afterTheorem ← IO.mkRef true
  let retired ← IO.mkRef false
  r.elaborate fun stx state => do
    if ← retired.get then return
    let mut runs := mayRunOwnCode stx
    unless ← afterTheorem.swap (stx[1].isOfKind ``Parser.Command.theorem) do
      let all ← declaredSoFar state.env
      runs := runs || (all.extract (← inspected.swap all.size)).any fun c =>
        c.kind != .thm && isProgram c.toConstantInfo
    if runs then
      retired.set true
      r.emit (json% { retire: true })

end Worker.Export
