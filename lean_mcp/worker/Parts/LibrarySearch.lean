import Core.Parts
/-! Builds the trees of imported lemmas that `exact?` and `rw?` search.

Lean builds each on first use, in tasks that cannot be cancelled and that fill its thread pool. Here
a tree is built module by module, so one quiet thread can do it, and a cancelled request loses nothing. -/
open Lean Elab Meta LazyDiscrTree

namespace Worker.LibrarySearch

/-- A private constant of the module that defines a library search. -/
elab "private% " search:ident name:ident : term => do
  let name := mkPrivateNameCore (`Lean.Meta.Tactic ++ search.getId) (`Lean.Meta ++ search.getId ++ name.getId)
  mkConstWithFreshMVarLevels name

/-- Earlier releases keep the trees in environment extensions. -/
elab "if_trees_are_global% " new:term:max old:term:max : term <= type => do
  let tree := mkPrivateNameCore `Lean.Meta.Tactic.LibrarySearch `Lean.Meta.LibrarySearch.ext
  Term.elabTerm (if ((← getEnv).find? tree).any (·.type.isAppOf ``IO.Ref) then new else old) type

/-- A tree in the making. Any thread may run any step, and a step that is done is skipped. -/
structure Steps where
  modules : Array (BaseIO Unit) := #[]
  /-- Hands the tree to Lean, if all the modules are done. -/
  finish : IO Unit := pure ()

def unlimited (r : Request) (x : MetaM α) : IO α :=
  inScope (Command.mkState r.env {} r.options) do
    withTheReader Core.Context ({ · with maxHeartbeats := 0 }) x

/-- `keep` gets the entries under `droppedKeys`, which match too much to stay in the tree. -/
def stepsFor (r : Request) (tree : IO.Ref (Option (LazyDiscrTree α)))
    (build : Core.Context → NameGenerator → Environment → Nat → Nat → BaseIO (InitResults α))
    (droppedKeys : List (List Key)) (keep : Array α → BaseIO Unit) : IO Steps := unlimited r do
  let (context, env) := (← readThe Core.Context, ← getEnv)
  let pieces : Array (IO.Ref (Option (InitResults α))) ← env.header.moduleData.mapM fun _ => IO.mkRef none
  let modules := pieces.mapIdx fun i piece => show BaseIO Unit from do
    if (← tree.get).isNone && (← piece.get).isNone then
      piece.set (some (← build context { namePrefix := .num `_tree i } env i (i + 1)))
  let finish := unlimited r do
    let some done := (← pieces.mapM (·.get)).mapM id | return
    let (dropped, whole) ← extractKeys (done.foldl InitResults.append default).tree.toLazy droppedKeys
    if ← tree.modifyGet fun old => (old.isNone, old <|> some whole) then keep dropped
    pieces.forM (·.set none)
  return { modules, finish }

def lemmaSteps (r : Request) : IO Steps := if_trees_are_global%
  (stepsFor r (private% LibrarySearch ext)
    (createImportedEnvironmentSeq · · · (private% LibrarySearch addImport))
    Meta.LibrarySearch.droppedKeys fun dropped =>
      (private% LibrarySearch starLemmasExt).modify fun old => some (old.getD #[] ++ dropped))
  (pure { finish := unlimited r <| discard (Meta.LibrarySearch.libSearchFindDecls (mkConst ``True)) })

def rewriteSteps (r : Request) : IO Steps := if_trees_are_global%
  (stepsFor r (private% Rewrites ext) (createImportedEnvironmentSeq · · · (private% Rewrites addImport))
    Rewrites.droppedKeys fun _ => pure ())
  (pure { finish := unlimited r do
    discard (Rewrites.rwFindDecls (← Rewrites.createModuleTreeRef) (mkConst ``True)) })

builtin_initialize begun : IO.Ref (List (Bool × Steps)) ← IO.mkRef []

/-- On Linux this is about the calling thread alone. -/
@[never_extract, extern c inline "({ extern int nice(int); nice(#1); })"]
opaque nice (increment : UInt32) : UInt32

/-- It waits first, so that a process that serves only a few quick calls never pays for the tree. -/
def quietly (steps : Steps) : IO Unit := do
  unless System.Platform.isOSX do discard <| IO.mkRef (nice 19)
  IO.sleep 3000
  for step in steps.modules do step
  steps.finish

/-- Uses every core, and returns at once when the request is cancelled. -/
def now (job : Job) (steps : Steps) : IO Unit := do
  let done ← IO.asTask (prio := .dedicated) do
    let tasks ← steps.modules.mapM fun step => BaseIO.asTask do
      unless ← job.cancelled.isSet do step
    tasks.forM (IO.wait ·)
    steps.finish
  while !(← IO.hasFinished done) do
    job.check
    IO.sleep 5
  IO.ofExcept done.get

def prepare (r : Request) : IO Json := do
  let rewrites ← r.get Bool "rewrites"
  let known? := (← begun.get).lookup rewrites
  let steps ← known?.getDM (if rewrites then rewriteSteps r else lemmaSteps r)
  if known?.isNone then begun.modify ((rewrites, steps) :: ·)
  if ← r.get Bool "wait" then now r.job steps
  -- Without steps for the modules, Lean's own tasks would hold up the requests.
  else if known?.isNone && !steps.modules.isEmpty then
    discard <| IO.asTask (prio := .dedicated) (quietly steps)
  return .mkObj []

builtin_initialize addOperation "prepareLibrarySearch" prepare

end Worker.LibrarySearch
