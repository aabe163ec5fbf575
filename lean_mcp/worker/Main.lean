import Core.Certificates
import Core.Goals
import Core.NativeTactics
import Core.OwnCode
import Core.Parts
import Core.Paste
import Core.Try
/-! The worker: imports one header, once, then serves one request at a time.

Requests and replies are JSON lines on the two files named by the arguments, where printing cannot
reach them. Every line sent back carries the request's `id`; the last has `reply` or `failure`.
`status` and `cancel` are handled at once, while a request runs.

This program has all of `Core/` and `Common/`, and the parts that it loads call into it. -/
open Lean Elab Worker

def parseHeader (text : String) : IO Json := do
  let (header, next, log) ← Parser.parseHeader (Parser.mkInputContext text "<input>")
  let notes ← notesOf log
  let imports := if notes.isEmpty then HeaderSyntax.imports header else #[]
  return json% { module: $(HeaderSyntax.isModule header), imports: $imports, notes: $notes,
                 "end": $(next.pos.byteIdx) }

/-- The files that the imports were read from, on a Lean that can take snapshots. -/
def mappedFiles (env : Environment) : Array System.FilePath :=
  if_declared% Lean.runInitAttrsForModules then env.header.regions.map (·.filePath) else #[]

/-- The imports under a module's name, and then with an overlay. -/
structure View where
  imports : Environment
  overlay : Overlay := {}
  env : Environment := imports

initialize views : IO.Ref (List (Name × View)) ← IO.mkRef []

/-- Remembers the latest few, since each gathers a cache of derived lemmas. -/
def viewOf (imports : Environment) (name : Name) (changes : Changes) (emit : Json → IO Unit) : IO View := do
  let mut view ← ((← views.get).lookup name).getDM do return { imports := ← asModule imports name }
  unless view.overlay.toChanges == changes do
    let overlay ← Overlay.read changes imports
    let env ← overlay.theorems.foldlM (init := view.imports) fun env new =>
      if env.contains new.name then needsExactImports emit else new.addTo env
    view := { view with overlay, env }
  views.modify fun known => (name, view) :: (known.filter (·.1 != name)).take 15
  return view

def registerOperations : IO Unit := do
  addPlainOperation "header" fun json => parseHeader ((json.getObjValAs? String "text").toOption.getD "")
  addPlainOperation "load" loadPart
  addOperation "check" check
  addOperation "cut" cut
  addOperation "goals" goals
  addOperation "paste" paste
  addOperation "try" (tryTactics ·)

/-- A `try` has two other forms, which are told apart by a field. -/
def operationName (op : String) (json : Json) : String :=
  let has (key : String) := !(json.getObjValD key).isNull
  if op != "try" then op else if has "paste" then "paste" else if has "effort" then "refute" else op

def serve (json : Json) (job : Job) (emit : Json → IO Unit) : IO Json := do
  let field (key : String) := (json.getObjValAs? String key).toOption.getD ""
  for id in (json.getObjValAs? (Array String) "forget").toOption.getD #[] do
    documents.modify (·.erase id)
    origins.modify (·.erase id)
  let op := operationName (field "op") json
  match op, (← operations.get)[op]?, ← imported.get with
  | "import", _, none =>
    let (env, options) ← importHeader (← IO.ofExcept (json.getObjValAs? ModuleSetup "setup"))
    imported.set (env, options)
    return json% { files: $(mappedFiles env) }
  | _, none, _ => throw (.userError s!"unknown operation {op}")
  | _, some (.plain run), _ => run json
  | _, some (.onImports run), some (env, options) =>
    let changes ← IO.ofExcept (json.getObjValAs? (Option Changes) "changes")
    let { env, overlay, .. } ← viewOf env (field "module").toName (changes.getD {}) emit
    run { json, text := field "text", env, overlay, options, emit, job }
  | _, _, none => throw (.userError s!"{op} before import")

/-- `malloc_trim`, in a C library that has it. -/
@[never_extract, extern c inline "({ extern void *dlopen(const char *, int), *dlsym(void *, const char *); \
  int (*trim)(size_t) = (int (*)(size_t)) dlsym(dlopen(0, 1), \"malloc_trim\"); trim ? trim(#1) : 0; })"]
opaque mallocTrim (keep : USize) : UInt32

/-- Gives freed memory back to the system, which glibc does not do by itself. `quiet` counts the
seconds since the last reply. Cancelled work may go on freeing for 30 s (see `Job.drain`). -/
def releaseMemory (quiet : IO.Ref Nat) : BaseIO Unit := do
  let mut waited := 0
  repeat
    IO.sleep 1000
    let seconds ← quiet.modifyGet fun n => (n, n + 1)
    waited := waited + 1
    -- A worker that is never quiet is trimmed too, but seldom, since it needs the pages again.
    if [1, 4, 16, 32].contains seconds || (seconds == 0 && waited ≥ 10) then
      waited := 0
      discard <| IO.mkRef (mallocTrim 0)

def main (arguments : List String) : IO Unit := do
  let [requestPath, replyPath] := arguments | throw (.userError "usage: worker REQUESTS REPLIES")
  let requests ← IO.FS.Handle.mk requestPath .read
  let replies ← IO.FS.Handle.mk replyPath .append
  initSearchPath (← IO.getEnv "LEAN_SYSROOT" >>= fun root => root.elim findSysroot (pure ⟨·⟩))
  registerOperations
  registerTry
  registerReplay
  registerPartTactics
  registerCertificates
  registerHooks
  registerEarlyFailure
  registerHeartbeatWatch
  let send (request message : Json) : IO Unit := do
    replies.putStr ((message.setObjVal! "id" (request.getObjValD "id")).compress ++ "\n")
    replies.flush
  let queue ← Std.Channel.Sync.new (α := Json × Option Job)
  let quiet ← IO.mkRef 0
  discard <| BaseIO.asTask (prio := .dedicated) (releaseMemory quiet)
  discard <| IO.asTask (prio := .dedicated) do
    while let (json, some job) ← queue.recv do
      let result ← (serve json job (send json)).toBaseIO
      job.drain
      send json <| match result with
        | .ok reply => json% { reply: $reply }
        | .error error => json% { failure: $(toString error) }
      job.started.set #[]
      quiet.set 0
  let mut job ← Job.new
  repeat
    let .ok json := Json.parse (← requests.getLine) | break
    match json.getObjValD "op" with
    | "status" => send json (json% { running: $(← job.running) })
    | "cancel" =>
      send json (json% { running: $(← job.running) })
      job.cancel
    | _ =>
      job ← Job.new
      queue.send (json, job)
  exitNow
