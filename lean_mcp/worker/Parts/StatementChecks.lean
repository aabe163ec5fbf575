import Counterexamples
/-! Signs that a statement does not say what its author meant. -/
open Lean Elab Meta

namespace Worker.StatementChecks
open Counterexamples

/-- The subtractions in `Nat` and the divisions in `Nat` or `Int` that may lose something. -/
def lossyArithmetic (e : Expr) : SearchM (Array Json) := do
  let found ← IO.mkRef #[]
  discard <| transform e (pre := fun part => do
    let #[type, _, _, _, a, b] := part.getAppArgs | return .continue
    let subtracts := part.isAppOf ``HSub.hSub && type.isConstOf ``Nat
    if subtracts || part.isAppOf ``HDiv.hDiv && isWhole type then
      let exact? ← attempt (if subtracts then mkAppM ``LE.le #[b, a] else mkAppM ``Dvd.dvd #[b, a])
      unless ← exact?.elim (pure false) (Option.isSome <$> proveBy · "first | assumption | omega") do
        let kind := if subtracts then "subtraction" else "division"
        found.modify (·.push (json% { kind: $kind, text: $(toString (← ppExpr part)) }))
    return .continue)
  found.get

/-- A proof that a statement's hypotheses contradict each other, unless that is what it says. -/
def contradiction (statement : Expr) : SearchM (Option Expr) :=
  forallTelescope statement fun xs conclusion => do
    if (← get).satisfiable || conclusion.isFalse || !(← xs.anyM (isProof ·)) then return none
    let absurd := mkConst ``False
    let some proof ← (← read).contradicting.findSomeM? (proveBy absurd) | return none
    let proof ← mkLambdaFVars xs proof
    return if ← kernelAccepts proof (← mkForallFVars xs absurd) then some proof else none

/-- Those of `implicit` that a command takes as variables only because they are unknown. -/
def autoBound (r : Request) (doc : Document) (implicit : List Name) (entry : Entry) :
    IO (Array Json) := do
  let i := doc.indexAt entry.first
  let state := (doc.stage i).state
  let scope := { state.scopes.head! with opts := autoImplicit.set state.scopes.head!.opts false }
  if implicit.isEmpty || !autoImplicit.get state.scopes.head!.opts then return #[]
  let parsed ← doc.parse i
  -- A declaration does not report errors in the section's variables, so these are declared anew.
  let variables := mkNode ``Parser.Command.variable
    #[mkAtom "variable", mkNullNode (scope.varDecls.map (·.raw))]
  let runs := #[(variables.raw, { scope with varDecls := #[], varUIds := #[] }), (parsed.stx, scope)]
  runs.flatMapM fun (stx, scope) => do
    let run ← r.run doc.input { parsed with stx } { state with scopes := scope :: state.scopes.tail }
    return ((← IO.wait run.outcome).getD {}).notes.filterMap fun note =>
      let text := slice doc.text (doc.byteAt note.line note.column) (doc.byteAt note.endLine note.endColumn)
      if note.isError && implicit.contains text.toName then json% { kind: "auto-bound", text: $text }
      else none

def implicitNames : Expr → List Name
  | .forallE name _ body binder => (if binder.isImplicit then [name] else []) ++ implicitNames body
  | _ => []

/-- For each theorem of `names`: with `all`, every sign in it and in the definitions that it
mentions. Without, only a counterexample. -/
def vet (r : Request) : IO Json := do
  let (doc, effort) := (← r.document, ← r.get Effort "effort")
  let (wanted, all) := (← r.get (Array String) "names", ← r.get Bool "all")
  let owners := doc.owners
  let mut found : Array (Name × Array Json) := #[]
  for entry in doc.entries do
    for name in entry.result.names.filter (wanted.contains <| toString <| privateToUserName ·) do
      let known := found
      found := found ++ (← inScope entry.after.state <|
          withTheReader Core.Context ({ · with cancelTk? := r.job.cancelled }) <| SearchM.start effort do
        let (env, type) := (← getEnv, (← getConstInfo name).type)
        let proved (proof : Expr) : CoreM Bool :=
          return !(← doc.axioms r doc.entries.size (← citedBy proof env)).contains ``sorryAx
        let mut signs := #[]
        let definitions := (← ownDefinitions type).filter fun d => known.all (·.1 != d.name)
        let parts := #[(name, type, type)] ++ definitions.map fun d => (d.name, d.type, d.value)
        for (name, type, meaning) in parts.filter fun _ => all do
          let unknown ← owners[name]?.elim (pure #[]) (autoBound r doc (implicitNames type) ·)
          signs := signs.push (name, unknown ++ (← lossyArithmetic meaning))
        if let some (values, proof) ← refute (atLowestUniverse type) then
          if ← proved proof then
            return signs.push (name, #[json% { kind: "false", text: $(", ".intercalate values.toList) }])
        if let some proof ← if all then contradiction type else pure none then
          if ← proved proof then return signs.push (name, #[json% { kind: "contradiction" }])
        return signs)
  return json% { signs: $(found.flatMap fun (name, signs) =>
    signs.map (·.setObjVal! "name" (toJson (privateToUserName name)))) }

builtin_initialize addOperation "vet" vet

end Worker.StatementChecks
