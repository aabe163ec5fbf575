import Worker.Session
/-! Names and signatures for `lean_search`. Ranking and caching are done in Python.

The `imported` operations read a header's environment, and the `own` ones a document. To describe,
both take `names` and `places` (a module and a line), and answer each in turn or give `null`. -/
open Lean Elab

namespace Worker.Names

/-- No namespace is open, so names print as they can be written anywhere. -/
def atRoot (r : Request) (env : Environment) (x : MetaM α) : IO α :=
  inScope (Command.mkState env {} r.options) do
    withTheReader Core.Context ({ · with maxHeartbeats := 0 }) x

/-- Whether someone wrote this declaration: generated ones have no place in the source. -/
def written (name : Name) : MetaM Bool := do
  if (privateToUserName name).isInternalDetail || !Meta.allowCompletion (← getEnv) name then
    return false
  return (← findDeclarationRanges? name).isSome

def describe (name : Name) : MetaM Json := do
  let env ← getEnv
  let head := Expr.const name ((← getConstInfo name).levelParams.map .param)
  let (stx, _) ← PrettyPrinter.delabCore head
    (delab := PrettyPrinter.Delaborator.delabConstWithSignature (universes := false))
  -- Printed under a name of known length, which is then cut off.
  let printed := (← PrettyPrinter.ppTerm ⟨stx.raw.setArg 0 (mkIdent `x)⟩).pretty 100000
  let module := (env.getModuleIdxFor? name).elim env.mainModule (env.header.modules[·.toNat]!.module)
  return json% {
    name: $(privateToUserName name), signature: $(slice printed 2 printed.utf8ByteSize),
    module: $(if module == `_stdin then none else some module),
    deprecated: $(Linter.isDeprecated env name),
    replacement: $(Linter.getDeprecatedNewName env name) }

def answer (r : Request) (named : Name → IO (Option Json)) (placed : Name → Nat → IO (Option Json)) :
    IO Json := do
  let names := (r.get? (Array String) "names").getD #[]
  let places := (r.get? (Array (String × Nat)) "places").getD #[]
  let byName ← names.mapM fun text => (Syntax.decodeNameLit ("`" ++ text)).elim (pure none) named
  let byPlace ← places.mapM fun (module, line) => placed module.toName line
  return json% { found: $(byName ++ byPlace) }

def declaredIn (module : Nat) : MetaM (Array Name) := do
  ((← getEnv).header.moduleData[module]?.elim #[] (·.constNames)).filterM written

def imported (r : Request) : IO Json := atRoot r r.env do
  let skipped := NameSet.ofArray ((← r.get (Array String) "skip").map (·.toName))
  let mut modules := #[]
  for module in r.env.header.moduleNames, index in [0:r.env.header.modules.size] do
    unless skipped.contains module do
      modules := modules.push (module, (← declaredIn index).filter (!isPrivateName ·))
  return json% { modules: $modules }

/-- The outermost declaration around a line, such as a structure and not its field. -/
def around (module : Nat) (line : Nat) : MetaM (Option Name) := do
  let mut best : Option (Name × Nat × Nat) := none
  for name in ← declaredIn module do
    let some { range, .. } ← findDeclarationRanges? name | continue
    let place := (range.pos.line, range.pos.column)
    if range.pos.line ≤ line && line ≤ range.endPos.line && best.all (Prod.lexLt place ·.2) then
      best := some (name, place)
  return best.map (·.1)

def describeImported (r : Request) : IO Json := answer r
  (fun name => atRoot r r.env do
    if r.env.contains name && !name.isInternalDetail then describe name else return none)
  (fun module line => atRoot r r.env do
    let some index := r.env.getModuleIdx? module | return none
    (← around index.toNat line).mapM describe)

/-- Each command is read in its own state: later ones may be out of date after a reused edit. -/
def declaredBy (r : Request) (entry : Entry) : IO (Array Name) :=
  if entry.result.names.isEmpty then pure #[]
  else atRoot r entry.after.state.env (entry.result.names.filterM written)

def own (r : Request) : IO Json := do
  let names ← (← r.document).entries.flatMapM (declaredBy r)
  return json% { modules: $(#[(r.env.mainModule, names.map privateToUserName)]) }

def describeOwn (r : Request) : IO Json := do
  let doc ← r.document
  let describeIn (entry : Entry) (name? : Option Name) : IO (Option Json) :=
    name?.mapM (atRoot r entry.after.state.env <| describe ·)
  answer r
    (fun name => doc.entries.findSomeM? fun entry =>
      describeIn entry (entry.result.names.find? (privateToUserName · == name)))
    (fun _ line => do
      let some entry := doc.entries.find? fun e => doc.byteAt line < e.first + e.shape.size
        | return none
      if line < entry.line then return none
      let names ← declaredBy r entry
      describeIn entry (names.find? (privateToUserName · == entry.shape.name) <|> names[0]?))

end Worker.Names
