import Core.Command
/-! Elaborating a theorem's statement, and taking its proof from an earlier run.

The proof comes from a compiled file, or from the command's own last state. The lemmas and matchers
that were made for it are inlined, so it is the same proof to the kernel, with the same axioms. -/
open Lean Elab

namespace Worker

/-- A compiled file that was made from the very text of a document, with the messages of that run. -/
structure Build where
  id : String
  constants : Std.HashMap Name ConstantInfo := {}
  /-- The user's names of those that hold a `sorry`, whose goal only a real run can show. -/
  sorried : Array Name := #[]
  notes : Array Note := #[]

def Build.read (id : String) (olean : System.FilePath) (isModule : Bool) (notes : Array Note) : IO Build := do
  let data ← if isModule then readPrivatePart olean else (·.1) <$> readModuleData olean
  let sorried := data.constants.filter fun info => info.type.hasSorry || (valueOf info).any (·.hasSorry)
  return { id, notes, sorried := sorried.map (privateToUserName ·.name),
           constants := data.constants.foldl (fun all info => all.insert info.name info) {} }

structure KnownProof extends TheoremVal where
  /-- The constants that were there when it was proved. -/
  find : Name → Option ConstantInfo

def KnownProof.of? (find : Name → Option ConstantInfo) (env : Environment) (shape : Shape) :
    Option KnownProof := do
  guard shape.opaqueProof
  let .thmInfo info ← find (mkPrivateName env shape.name) <|> find shape.name | none
  return { toTheoremVal := info, find }

/-- Whether a theorem's proof has made a definition that is named for something else, as `grind` and
`bv_decide` can. Two modules that each have it cannot be imported together. -/
def isShared («theorem» : Name) (made : ConstantInfo) : Bool :=
  (lastWord made.name).startsWith "_known_shared"
    || !(made matches .thmInfo _ || isPrivateName made.name || «theorem».isPrefixOf made.name)

initialize knownProofs : IO.Ref (Std.HashMap Nat KnownProof) ← IO.mkRef {}

/-- Unfolds the constants that the environment lacks. An axiom, as `bv_decide` makes, is added. -/
partial def KnownProof.complete (proof : KnownProof) (term : Expr) : StateRefT (NameMap Expr) CoreM Expr := do
  let env ← getEnv
  let missing := term.getUsedConstants.filter (!env.containsOnBranch ·)
  if missing.isEmpty then return term
  for name in missing do
    if (← get).contains name || (← getEnv).containsOnBranch name then continue
    match proof.find name, (proof.find name).bind valueOf with
    | some (.axiomInfo info), _ => addChecked (.axiomDecl { info with type := ← proof.complete info.type })
    | _, some value =>
      let value ← proof.complete value
      modify (·.insert name value)
    | _, none => throwError "the earlier proof uses {name}, which is missing"
  let values ← get
  return term.replace fun
    | .const name levels => do
      (← values.find? name).instantiateLevelParams (← proof.find name).levelParams levels
    | _ => none

def elabKnownProof : Term.TermElab := fun stx _ => do
  let id := stx[0].getAtomVal.toNat!
  let some proof ← knownProofs.modifyGet fun all => (all[id]?, all.erase id) | throwUnsupportedSyntax
  let (value, inlined) ← (proof.complete proof.value).run {}
  let shares := inlined.any fun name _ => (proof.find name).any (isShared proof.name)
  let name ← mkAuxDeclName (if shares then `_known_shared else `_known)
  addChecked (.thmDecl { proof.toTheoremVal with name, value, all := [name] })
  let variables := (← getLCtx).foldl (init := #[]) fun found declared =>
    if declared.isAuxDecl then found else found.push declared.toExpr
  return mkAppN (mkConst name (proof.levelParams.map .param)) variables

def registerReplay : IO Unit := Term.termElabAttribute.addBuiltin `leanMcp.known `leanMcp.known elabKnownProof

/-- The theorem with a known proof in the place of its own, and of its termination clauses. -/
partial def withKnownProof (id : Nat) (stx : Syntax) : Syntax :=
  if stx.isOfKind ``Parser.Command.in then stx.modifyArg 2 (withKnownProof id) else
  stx.modifyArg 1 <| fun declaration => declaration.setArgs <| declaration.getArgs.map fun body =>
    if !isBody body then body else
    let noHints := mkNode ``Parser.Termination.suffix #[mkNullNode, mkNullNode]
    mkNode ``Parser.Command.declValSimple
      #[mkAtomFrom body ":=" true, mkNode `leanMcp.known #[mkAtomFrom body (toString id) true], noHints, mkNullNode]

/-- `none` unless the statement comes out the same, and Lean would have run the proof in a task of
its own, where it leaves nothing behind for later commands. -/
def Request.replay (r : Request) (input : Parser.InputContext) (parsed : Parsed) (state : Command.State)
    (plugins : Task (Array Plugin)) (proof : KnownProof) : IO (Option Run) := do
  -- `let rec` and `where` declare names that later commands can use.
  if !parsed.notes.isEmpty || (parsed.stx.find? (·.isOfKind ``Parser.Term.letRecDecl)).isSome then return none
  let id ← IO.monoNanosNow
  knownProofs.modify (·.insert id proof)
  let quiet := state.scopes.modifyHead fun scope => { scope with opts := scope.opts.setBool `linter.all false }
  let run ← { r with emit := fun _ => pure () }.run input { parsed with stx := withKnownProof id parsed.stx }
    { state with scopes := quiet } (plugins := plugins)
  let stated := (run.after.env.setExporting false).findAsync? proof.name |>.map (·.toConstantVal)
  unless run.async && stated.any fun new => new.levelParams == proof.levelParams && new.type == proof.type do
    return none
  return some { run with after.scopes := state.scopes }

end Worker
