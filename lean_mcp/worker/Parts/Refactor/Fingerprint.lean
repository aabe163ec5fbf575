import Core.Session
/-! A hash of what a declaration says, which neither a new name nor a new place changes. -/
open Lean

namespace Worker.Refactor

/-- Lean names these after the first declaration that needs them, and later ones share them. -/
def isAuxiliary (name : Name) : Bool :=
  (privateToUserName name).components.any (·.isInternalDetail) || name.hasMacroScopes

/-- The name, with a blank for any of `alike`, which has the longest first. Lean also puts a type's
name in those of its instances, and of the projections to it. -/
def blanked (alike : Array Name) (name : Name) : Name :=
  let name := privateToUserName name
  let name := (alike.find? (·.isPrefixOf name)).elim name (name.replacePrefix · `_)
  let words := (alike.map lastWord).qsort (·.length > ·.length)
  name.components.foldl (init := .anonymous) fun whole part =>
    let word := lastWord part
    .str whole <| if word.startsWith "inst" || word.startsWith "to" then
      words.foldl (fun word old => word.replace old.capitalize "") word else word

/-- Only the order of its universe parameters counts, since Lean numbers those that it names. -/
def withNumberedLevels (info : ConstantInfo) (e : Expr) : Expr :=
  e.instantiateLevelParams info.levelParams (info.levelParams.mapIdx fun i _ => .param (.num .anonymous i))

abbrev HashM := StateM (Std.HashMap ExprStructEq UInt64)

mutual

/-- An auxiliary constant counts by what `find` says that it is. -/
partial def hashOf (find : Name → Option ConstantInfo) (alike : Array Name) (e : Expr) : HashM UInt64 := do
  if let some known := (← get)[ExprStructEq.mk e]? then return known
  let part := hashOf find alike
  let both (tag : UInt64) (a b : Expr) : HashM UInt64 := return mixHash tag (mixHash (← part a) (← part b))
  -- These hold names and positions as data.
  let found ← if e.isSorry || e.isAppOfArity ``mkPanicMessageWithDecl 4 || e.name?.isSome then pure 1
    else if e.isAppOfArity ``panicWithPosWithDecl 6 then part (e.getBoundedAppFn 4)
    else if e.isAppOfArity ``autoParam 2 then part e.appFn! else match e with
    | .const name levels =>
      modify (·.insert e 2)
      mixHash (hash levels) <$> if isAuxiliary name then (find name).elim (pure 3) (hashOfConstant find alike)
        else pure (hash (blanked alike name))
    | .app f a => both 4 f a
    | .lam _ type body _ => both 5 type body
    | .forallE _ type body kind => both (mixHash 6 (hash kind)) type body
    | .letE _ type value body _ => do both (← part type) value body
    | .proj _ i e => mixHash (hash i) <$> part e
    | .mdata _ e => part e
    | _ => pure (hash e)
  modify (·.insert e found)
  return found

/-- Of its statement, and of its value unless it is a theorem. -/
partial def hashOfConstant (find : Name → Option ConstantInfo) (alike : Array Name) (info : ConstantInfo) :
    HashM UInt64 := do
  let value? := if info matches .thmInfo _ then none else valueOf info
  (info.type :: value?.toList).foldlM (init := 7) fun found e =>
    mixHash found <$> hashOf find alike (withNumberedLevels info e)

end

/-- Of these constants in any order, with the bodies of `partial` ones and the defaults of fields. -/
def fingerprint (env : Environment) (alike : Array Name) (constants : Array ConstantInfo) : UInt64 :=
  let find := env.toKernelEnv.find?
  let hidden := constants.flatMap fun info => #["_unsafe_rec", "_default"].filterMap (find <| info.name.str ·)
  -- They share no cache, since a hash inside a recursion depends on where that was entered.
  (constants ++ hidden).foldl (init := 0) fun sum info => sum + Id.run ((hashOfConstant find alike info).run' {})

/-- The name up to its first auxiliary component. -/
def ownerOf (name : Name) : Name :=
  ((privateToUserName name).components.takeWhile (!Name.isInternalDetail ·)).foldl Name.appendCore .anonymous

/-- For a compiled file, by blanked name. It leaves out the auxiliary constants that Lean numbers. -/
def compiledFingerprints (alike : Array Name) (olean : System.FilePath) : IO (Std.HashMap Name (Name × UInt64)) := do
  let data ← if ← (OLeanLevel.private.adjustFileName olean).pathExists then readPrivatePart olean
    else (·.1) <$> readModuleData olean
  let numbered (name : Name) := name.hasMacroScopes || (privateToUserName name).components.any fun part =>
    part.isInternalDetail && (lastWord part).back.isDigit
  return StateT.run' (m := Id) (s := {}) <| (data.constants.filter (!numbered ·.name)).foldlM (init := {}) fun all info => do
    let key := blanked alike info.name
    let own ← hashOfConstant (fun _ => none) alike info
    return all.insert key (info.name, own + (all[key]?.elim 0 (·.2)))

/-- The declarations that say something else in the second of two compiled versions of one text.
A version is a compiled file, and perhaps a patch that overrides it. -/
def compareCompiled (request : Json) : IO Json := do
  let alike ← IO.ofExcept (request.getObjValAs? (Array Name) "alike")
  let read (key : String) : IO (Std.HashMap Name (Name × UInt64)) := do
    (← IO.ofExcept (request.getObjValAs? (Array System.FilePath) key)).foldlM (init := {}) fun all file =>
      return all.insertMany (← compiledFingerprints alike file)
  let (before, after) := (← read "before", ← read "after")
  let changed := before.toArray.filter fun (key, _, was) => after[key]?.any (·.2 != was)
  return toJson (changed.map (ownerOf ·.2.1))

/-- These constants, with each auxiliary one replaced by those that it is made of. -/
def beyondAuxiliaries (env : Environment) (roots : Array Name) : Array Name := Id.run do
  let mut seen : NameHashSet := {}
  let mut (todo, found) := (roots, #[])
  while let some name := todo.back? do
    todo := todo.pop
    if seen.contains name then continue
    seen := seen.insert name
    match (env.toKernelEnv.find? name).filter fun _ => isAuxiliary name with
    | some info => todo := todo ++ usedBy info
    | none => found := found.push name
  return found

end Worker.Refactor
