import Common.Basic
/-! Writing any value of this process to a file, and mapping it into another process.

Lean's compactor does the writing, but it is made for immutable data. It merges two `IO.Ref`s that
hold equal values, waits for ever on an open promise, and runs out of memory on a cycle. So a fork
of this process first puts its own copy of the heap in order. The fork also lets requests go on. -/
open Lean

namespace Worker.Snapshots

/-! The runtime's objects, by address, so that looking at one does not write to its page. -/

@[extern c inline "(lean_is_promise((lean_object *) #1))"]
opaque isPromise (object : USize) : Bool

@[extern c inline "(lean_is_ref((lean_object *) #1))"]
opaque isRef (object : USize) : Bool

@[extern c inline "({ lean_object *o = (lean_object *) #1; \
  lean_is_ctor(o) ? lean_ctor_num_objs(o) : lean_is_array(o) ? lean_array_size(o) \
  : lean_is_closure(o) ? lean_closure_num_fixed(o) \
  : lean_is_thunk(o) || lean_is_task(o) || lean_is_promise(o) || lean_is_ref(o); })"]
opaque childCount (object : USize) : USize

/-- It forces a thunk. It is 0 for a task that has not finished, or a reference that is in use. -/
@[never_extract, extern c inline "({ lean_object *o = (lean_object *) #1; (size_t) ( \
  lean_is_ctor(o) ? lean_ctor_get(o, #2) : lean_is_array(o) ? lean_array_get_core(o, #2) \
  : lean_is_closure(o) ? lean_closure_get(o, #2) : lean_is_thunk(o) ? lean_thunk_get(o) \
  : lean_is_task(o) ? (lean_object *) lean_to_task(o)->m_value \
  : lean_is_promise(o) ? (lean_object *) lean_to_promise(o)->m_result : lean_to_ref(o)->m_value); })"]
opaque childOf (object index : USize) : USize

/-- Gives an open promise the result `none`, as dropping it would, but runs none of its dependents. -/
@[never_extract, extern c inline "({ lean_task_object *t = lean_to_promise((lean_object *) #1)->m_result; \
  if (!t->m_value) { t->m_value = lean_box(0); t->m_imp = 0; } 0; })"]
opaque closePromise (promise : USize) : UInt32

@[never_extract, extern c inline "({ lean_inc((lean_object *) #1); (lean_object *) #1; })"]
unsafe opaque objectAt (address : USize) : NonScalar

/-- The child has a low priority, and ends after `seconds` if it has not ended by then. -/
@[never_extract, extern c inline "({ extern int fork(void), nice(int); extern unsigned alarm(unsigned); \
  int pid = fork(); if (!pid) { alarm(#1); nice(10); } pid; })"]
opaque fork (seconds : UInt32) : UInt32

@[never_extract, extern c inline "({ extern int waitpid(int, int *, int); waitpid(#1, 0, 0); })"]
opaque waitFor (pid : UInt32) : UInt32

@[never_extract, extern c inline "({ extern void _exit(int); _exit(#1); 0; })"]
opaque exitFork (code : UInt32) : UInt32

/-- Runs `action` in a fork, and `after` here once that has ended. -/
def inFork (seconds : UInt32) (action after : IO Unit) : IO Unit := do
  let pid ← IO.lazyPure fun _ => fork seconds
  if pid == -1 then throw (.userError "cannot fork")
  if pid == 0 then
    if let .error error ← action.toBaseIO then discard (IO.eprintln error).toBaseIO
    keepAlive (← IO.lazyPure fun _ => exitFork pid)
  discard <| IO.asTask (prio := .dedicated) do
    keepAlive (← IO.lazyPure fun _ => waitFor pid)
    after

macro "baseAddress% " region:term : term =>
  `($(mkIdent (mkPrivateNameCore `Lean.CompactedRegion `Lean.CompactedRegion.baseAddr)) $region)

/-- Where the regions start and stop, in order. -/
def boundsOf (regions : Array CompactedRegion) : Array Nat :=
  if_declared% Lean.runInitAttrsForModules then
    ((regions.filter (·.isMemoryMapped)).flatMap fun region =>
      #[(baseAddress% region).toNat, ((baseAddress% region) + region.size).toNat]).qsort
  else #[]

def within (bounds : @& Array Nat) (address : Nat) : Bool := Id.run do
  let mut (low, high) := (0, bounds.size)
  while low < high do
    let middle := (low + high) / 2
    if bounds[middle]! ≤ address then low := middle + 1 else high := middle
  return low % 2 == 1

/-- The references that `root` reaches outside the regions. It closes the promises on its way, and
fails on what the compactor would not survive, or on more than `limit` objects. -/
def referencesIn (root : USize) (regions : Array CompactedRegion) (limit : Nat) : IO (Array USize) := do
  let bounds := boundsOf regions
  -- For each object that was entered, whether it was left again.
  let mut state : Std.HashMap Nat Bool := {}
  let mut (references, unfinished) := (#[], #[])
  let mut roots := #[root.toNat]
  while let some root := roots.back? do
    roots := roots.pop
    let mut path := #[root]
    while let some address := path.back? do
      let key := address / 8
      if state.contains key then
        (state, path) := (state.insert key true, path.pop)
        continue
      state := state.insert key false
      if state.size > limit then throw (.userError "it is too large")
      let object := address.toUSize
      if isPromise object then keepAlive (← IO.lazyPure fun _ => closePromise object)
      if isRef object then references := references.push object
      for i in [0:(childCount object).toNat] do
        let child := (childOf object i.toUSize).toNat
        if child == 0 then unfinished := unfinished.push object
        else if child % 2 == 1 || within bounds child then continue
        else if isRef object then roots := roots.push child
        else match state[child / 8]? with
          | none => path := path.push child
          | some left => unless left do throw (.userError "it has a cycle")
  if unfinished.any (childOf · 0 == 0) then throw (.userError "some work has not finished")
  return references

/-- A value whose references hold only a number each, with what they held before. -/
structure Image (α : Type) where
  value : α
  references : Array (IO.Ref NonScalar × NonScalar)

/-- Only for a fork, since it empties the references. The file will point into `regions`. -/
unsafe def writeImage (file : System.FilePath) (value : α) (regions : Array CompactedRegion)
    (limit : Nat) : IO Unit := do
  let references ← (← referencesIn (address value) regions limit).mapIdxM fun number object => do
    let reference : IO.Ref NonScalar := unsafeCast (objectAt object)
    return (reference, ← reference.swap (unsafeCast number))
  -- The name decides the address at which the file is mapped.
  if_declared% Lean.runInitAttrsForModules then
    Runtime.forget (← CompactedRegion.save file (.mkSimple file.toString) (Image.mk value references)
      regions none (allowClosures := true))
  else keepAlive references

unsafe def readRegion (α : Type) (file : System.FilePath) (regions : Array CompactedRegion) :
    IO (α × CompactedRegion) :=
  if_declared% Lean.runInitAttrsForModules then CompactedRegion.read file regions
  else throw (.userError "this Lean has no snapshots")

unsafe def readImage (α : Type) (file : System.FilePath) (regions : Array CompactedRegion) :
    IO (α × CompactedRegion) := do
  let (image, region) ← readRegion (Image α) file regions
  for (reference, content) in image.references do reference.set content
  return (image.value, region)

end Worker.Snapshots
