import Core.Session
/-! What each name in a command refers to. -/
open Lean Elab

namespace Worker.Refactor

/-- A name, or the part of one that Lean resolved by itself, such as the `size` of `a.size`. -/
structure Mention where
  start : Nat
  stop : Nat
  /-- `constant`, `binder` (where a constant is declared), `local`, `namespace` or `unknown`.
  A `guess` is a constant for a name that Lean never elaborated, as in a macro. -/
  kind : String
  name : Name := .anonymous
  module : Option Name := none
  /-- For a name after a dot, where the term before the dot starts. `.name` has the dot's place. -/
  receiver : Option Nat := none
  /-- It stands for a field and its value at once, as in `{ x, y }`. -/
  abbreviation : Bool := false
  deriving BEq

def shown (name : Name) : String := if name.isAnonymous then "" else (privateToUserName name).toString

instance : ToJson Mention where
  toJson m := json% {
    start: $(m.start), stop: $(m.stop), kind: $(m.kind), name: $(shown m.name),
    module: $(m.module), receiver: $(m.receiver), abbreviation: $(m.abbreviation) }

/-- The module of a constant. One that Lean makes on demand counts as part of its source. -/
partial def homeOf (r : Request) (env : Environment) (name : Name) : Name :=
  if isReservedName env name && !name.getPrefix.isAnonymous then
    homeOf r env (if env.contains name.getPrefix then name.getPrefix else privateToUserName name.getPrefix)
  else (r.overlay.moduleOf? name).getD <|
    (env.getModuleIdxFor? name).elim env.mainModule (env.header.modules[·.toNat]!.module)

/-- An identifier in the text. `path` has the nodes around it, the innermost first. -/
structure Token where
  start : Nat
  stop : Nat
  name : Name
  path : List Syntax

partial def tokensIn (stx : Syntax) (path : List Syntax := []) (found : Array Token := #[]) : Array Token :=
  match stx with
  | .ident (.original _ start _ stop) _ name _ =>
    if start == stop then found else found.push ⟨start.byteIdx, stop.byteIdx, name, path⟩
  | .node _ kind args =>
    -- `{ x, y }` parses as a set too.
    let chosen := (args.find? (·.isOfKind ``Parser.Term.structInst)).elim (args.extract 0 1) (#[·])
    (if kind == choiceKind then chosen else args).foldl
      (fun found arg => tokensIn arg (if kind == nullKind then path else stx :: path) found) found
  | _ => found

namespace Token

def parent (token : Token) : Syntax := token.path.headD .missing
def role (token : Token) : String := lastWord token.parent.getKind

def receiverAt (token : Token) (byte : Nat) : Option Nat :=
  if token.role == "dotIdent" then startOf token.parent
  else if ["proj", "pipeProj"].contains token.role && startOf token.parent != some token.start then
    startOf token.parent
  else if byte > token.start then token.start else none

/-- Whether it would name a constant if Lean came to it. -/
def mayBeGlobal (token : Token) : Bool :=
  (token.receiverAt token.start).isNone
    && !["binderIdent", "declId", "structInstLVal", "section", "end", "inductionAltLHS", "quotedName",
      "universe", "antiquot", "syntheticHole"].contains token.role
    && !(token.role == "namedArgument" && startOf token.parent[1] == some token.start)

/-- The namespace that it names, given the states before and after its command. -/
def namespace? (token : Token) (before after : Command.State) : Option Name := do
  let scope := before.scopes.head!
  if token.role == "namespace" then return after.scopes.head!.currNamespace
  if token.role == "end" then
    guard (scope.currNamespace != after.scopes.head!.currNamespace)
    return scope.currNamespace
  guard (token.role.startsWith "open" || token.role == "export")
  let earlier := token.parent.getArgs.flatMap (·.getArgs) |>.takeWhile (startOf · != some token.start)
  let opens := earlier.toList.filter (·.isIdent) |>.map (OpenDecl.simple ·.getId [])
  (ResolveName.resolveNamespace before.env scope.currNamespace (scope.openDecls ++ opens) token.name).head?

end Token

inductive Meaning | global (name : Name) | «local» (id : FVarId)

structure Resolved where
  start : Nat
  stop : Nat
  meaning : Meaning
  isBinder : Bool
  /-- It names a field of a structure instance. -/
  isField : Bool

/-- A recursive call is a local variable while its definition is elaborated. -/
def resolvedIn (trees : PersistentArray InfoTree) : Array Resolved :=
  (infosOf trees fun info => info matches .ofTermInfo _ | .ofFieldInfo _).filterMap fun (_, info) => do
    let (meaning, isBinder) ← match info with
      | .ofFieldInfo field => some (Meaning.global field.projName, false)
      | .ofTermInfo term => match term.expr.consumeMData.getAppFn with
        | .const name _ => some (.global name, term.isBinder)
        | .fvar id => some ((term.lctx.auxDeclToFullName.get? id).elim (.local id) .global, term.isBinder)
        | _ => none
      | _ => none
    let stx := if info.stx.isOfKind ``Parser.Term.dotIdent then info.stx[1]
      else if [``Parser.Command.declId, Parser.Term.identProjKind].contains info.stx.getKind then info.stx[0] else info.stx
    guard stx.isIdent
    return ⟨(← stx.getPos? true).byteIdx, (← stx.getTailPos? true).byteIdx, meaning, isBinder, info matches .ofFieldInfo _⟩

/-- The names of a command, as offsets into the text on which it ran. -/
def mentionsOf (r : Request) (live : Live) (before after : Command.State) : IO (Array Mention) := do
  let env := after.env.setExporting false
  let resolved := resolvedIn live.trees.get
  let byStart := resolved.groupByKey (·.start)
  let bound (id : FVarId) := resolved.any fun one => one.isBinder && if let .local other := one.meaning then other == id else false
  let structures := resolved.filterMap fun
    | { meaning := .global name, isBinder := true, .. } => if isStructure env name then some name else none
    | _ => none
  -- In a structure, its fields are local variables that nothing binds.
  let field? (id : FVarId) (written : Name) := structures.findSome? fun name =>
    if bound id then none else findField? env name written >>= (getProjFnForField? env · written)
  let text := live.map.source
  let tokens := tokensIn live.stx
  let mut found : Array Mention := #[]
  let mut open_ : Array (Token × Nat) := #[]
  for token in tokens do
    let mut reached := token.start
    let inside := (Array.range' token.start (token.stop - token.start)).flatMap (byStart.getD · #[])
    for one in inside do
      let { start, stop, .. } := one
      -- All of `a.size` is a term too.
      if inside.any fun part => start < part.start && part.start < stop then continue
      let written := (slice text start stop).toName
      let place : Mention := {
        start, stop, kind := "local", receiver := token.receiverAt start,
        abbreviation := inside.any (·.isField) && token.role == "structInstLVal"
          && token.path[1]?.any (stopOf · == some stop) }
      let constant? := match one.meaning with | .global name => some name | .local id => field? id written
      let mention? := match constant? with
        | none => if written.isAtomic then some place else none
        | some name => if lastWord name != lastWord written then none else
          some { place with kind := if one.isBinder then "binder" else "constant", name, module := homeOf r env name }
      if let some mention := mention?.filter fun _ => stop ≤ token.stop then
        reached := max reached stop
        unless (found.extract (found.size - 8)).contains mention do found := found.push mention
    if reached < token.stop then
      open_ := open_.push (token, if reached == token.start then reached else reached + 1)
  let locals := (found.filter (·.kind == "local")).map fun local_ => (slice text local_.start local_.stop).toName
  for (token, start) in open_ do
    let unknown : Mention := { start, stop := token.stop, kind := "unknown", receiver := token.receiverAt start }
    if let some name := token.namespace? before after then
      found := found.push { unknown with kind := "namespace", name }
      continue
    let global := start == token.start && token.mayBeGlobal && !locals.contains token.name.getRoot
    match ← if global then inScope { before with env } (resolveGlobalName token.name) else pure [] with
    | [(name, rest)] =>
      let stop := token.stop - (rest.map (·.utf8ByteSize + 1)).sum
      found := found.push { unknown with stop, kind := "guess", name, module := homeOf r env name }
      if stop < token.stop then found := found.push { unknown with start := stop + 1, receiver := token.start }
    | _ => found := found.push unknown
  return found

end Worker.Refactor
