"""One Lean worker process: its protocol, its documents, and stopping its work.

A call that is cut short, by its time limit or by cancellation, leaves the process either idle or
dead. Work that ignores Lean's own cancellation, such as `#eval`, is killed.
"""

import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import msgspec

from lean_mcp.engine.activity import activity
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.library_search import TREE_SECONDS, trees_needed
from lean_mcp.engine.operations.building import BuildFiles, Changes
from lean_mcp.engine.operations.checking import LoadImports, LoadPart, ModuleSetup
from lean_mcp.engine.operations.request import (
    Counted,
    InexactImports,
    R,
    Request,
    Wire,
    WorkerFailure,
)
from lean_mcp.engine.operations.searching import PrepareLibrarySearch
from lean_mcp.engine.parts import Part, PartMissing, part_for
from lean_mcp.engine.results import CommandResult, RunningSyntax, Stopped
from lean_mcp.engine.running_call import RunningCall
from lean_mcp.engine.snapshots import Snapshots, WorkerSnapshots
from lean_mcp.engine.source import Opening, Source, difference
from lean_mcp.project.lake import Setup
from lean_mcp.system.process import Child, ChildDied

_LOAD_SECONDS = 60.0
_STATUS_SECONDS = 1.0
_GRACE_SECONDS = 1.5
_KEPT_FILES = 12
_KEPT_SNIPPETS = 16


class _Envelope(Wire, omit_defaults=True):
    """What goes to the worker in one object with a request's own fields."""

    op: str
    id: str
    file: str | None = None
    module: str | None = None
    reuse: bool = True
    document: str | None = None
    """Keep the results under this name."""
    forget: list[str] | None = None
    base: str | None = None
    """The document that the text is a change of: `text` takes the place of `start` to `stop`."""
    start: int | None = None
    stop: int | None = None
    text: str | None = None
    changes: Changes | None = None
    build: BuildFiles | None = None
    """Without a `base`, the text is a change of this one's."""


class _Event(Wire):
    """A line from the worker. The last one of a call has `reply` or `failure`."""

    id: str
    reply: msgspec.Raw = msgspec.Raw()
    failure: str | None = None
    started: CommandResult | None = None
    finished: CommandResult | None = None
    running: RunningSyntax | msgspec.UnsetType | None = msgspec.UNSET
    stored: bool = False
    """It holds the call's text as a document."""
    reached: bool = False
    """The tactic that is being tried has started."""
    retire: bool = False
    """The text has run code of its own."""
    inexact: bool = False
    """The call is going to fail, since it needs the imports that Lake would build."""


_EVENTS = msgspec.json.Decoder(_Event)


class Worker:
    """A `LeanProcess`. With `reuse` off, it elaborates everything after an edit again."""

    def __init__(
        self,
        child: Child,
        libraries: Callable[[Part], Awaitable[Sequence[Path]]],
        *,
        reuse: bool = True,
        snapshots: Snapshots | None = None,
    ) -> None:
        """`libraries` says where an optional part is."""
        self.child = child
        self.retired = False
        self.documents: OrderedDict[str, Source] = OrderedDict()
        self.idle_since = math.inf
        self._libraries = libraries
        self._parts: set[Part] = set()
        self._trees: list[PrepareLibrarySearch] = []
        self._reuse = reuse
        self._forget: list[str] = []
        self._replayed: dict[str, BuildFiles] = {}
        """The documents that were opened from a build, and have not been edited since."""
        self._turn = anyio.Lock(fast_acquire=True)
        """The start of a snapshot is the one request that does not come through the pool."""
        self._project_snapshots = snapshots
        self._snapshots: WorkerSnapshots | None = None

    async def load(self, opening: Opening, setup: Setup, seconds: float, role: str = "") -> None:
        # Snapshots hold executable state, which must never pass to or from a submission.
        if role == "edit" and self._project_snapshots:
            self._snapshots = self._project_snapshots.of(self, opening.header, setup)
        if self._snapshots and await self._snapshots.restore_imports():
            return
        imported = await self.ask(LoadImports(ModuleSetup.of(opening.header, setup)), seconds)
        if self._snapshots:
            await self._snapshots.note_import(imported.files)

    async def load_part(self, part: Part, libraries: Sequence[Path]) -> None:
        await self.ask(LoadPart([*map(str, libraries)]), _LOAD_SECONDS)
        self._parts.add(part)

    async def ask(self, request: Request[R], seconds: float = _LOAD_SECONDS) -> R:
        """For a request that is about no text."""
        try:
            return await self.call(request, Work(Source(""), seconds))
        except Stopped as stopped:
            stopped.loading = True
            raise

    async def call(self, request: Request[R], work: Work) -> R:
        if (part := part_for(request)) and part not in self._parts:
            try:
                await self.load_part(part, await self._libraries(part))
            except WorkerFailure as failure:
                raise PartMissing(part, f"It does not load: {failure}") from None
        await self._restore(work)
        await self._prepare_library_searches(request, work)
        async with self._turn:
            self.idle_since = math.inf
            try:
                return await self._exchange(request, work)
            finally:
                self.idle_since = anyio.current_time()

    async def _prepare_library_searches(self, request: Request[R], work: Work) -> None:
        """Lean would build their trees on the call's time, and could not be stopped meanwhile."""
        for needed in trees_needed(request, work.source, self._trees):
            activity().status = "Indexing the imports for library search"
            with suppress(PartMissing, WorkerFailure):
                await self.ask(needed, TREE_SECONDS)
            self._trees.append(needed)

    async def _restore(self, work: Work) -> None:
        """If no document here can be the base of the text, a snapshot may have one."""
        names = [name for name in (work.source.document, work.source.base) if name]
        if not self._snapshots or any(name in self.documents for name in names):
            return
        if (name := str(work.source.path)) in names:
            text = await self._snapshots.restore_document(name, work.module, self._reuse)
            # After a branch switch, say, the build's proofs save more than an old text's.
            built = work.build and work.build.text == work.source.text != text
            if text is not None and not built:
                self._remember(Source(text, work.source.path, name))

    async def _exchange(self, request: Request[R], work: Work) -> R:
        deadline = anyio.current_time() + work.seconds
        call = RunningCall(work.source, activity(), deadline, work.seconds, work.tactic_seconds)
        call.watcher.finished = []
        try:
            await self._send(request, self._envelope(request.op, call.id, work))
            try:
                last = await self._wait(call)
            except anyio.get_cancelled_exc_class():
                await self._stop(call)
                raise
        except ChildDied as death:
            if self._snapshots:
                self._snapshots.note_death(death)
            raise call.crash(death) from None
        if last is None:
            raise call.error("timeout", await self._stop(call))
        if last.failure is not None:
            raise (InexactImports if call.inexact else WorkerFailure)(last.failure)
        reply = request.read(bytes(last.reply))
        if isinstance(reply, Counted):
            reply.elaborated = call.elaborated
        name = str(work.source.path)
        if self._snapshots and request.worth_saving and name == work.source.document:
            self._snapshots.note_work(name, work.module, self._reuse, call.stored - call.began)
            if work.build and name not in self._replayed:
                self._replayed[name] = work.build
            if (build := self._replayed.get(name)) and build.text != work.source.text:
                del self._replayed[name]
                self._snapshots.note_replay(name, work.module, self._reuse, build.olean)
        return reply

    def _envelope(self, op: str, call_id: str, work: Work) -> _Envelope:
        """The text goes as a change to a document that the worker holds, if there is one."""
        source, file = work.source, str(work.source.path or "<input>")
        sent = _Envelope(op, call_id, file, work.module, self._reuse, source.document, self._forget)
        self._forget = []
        sent.base = next((n for n in (source.document, source.base) if n in self.documents), None)
        sent.changes, sent.build = work.changes, work.build
        if sent.base is not None:
            self.documents.move_to_end(sent.base)
            old = self.documents[sent.base].text
        elif work.build:
            old = work.build.text
        else:
            sent.text = source.text
            return sent
        if old != (new := source.text):
            start, old_stop, new_stop = difference(old, new)
            sent.start = len(old[:start].encode())
            sent.stop = sent.start + len(old[start:old_stop].encode())
            sent.text = new[start:new_stop]
        return sent

    async def _send(self, *parts: Wire) -> None:
        fields = {key: value for part in parts for key, value in msgspec.to_builtins(part).items()}
        with anyio.CancelScope(shield=True):
            await self.child.send(msgspec.json.encode(fields))

    async def _wait(self, call: RunningCall) -> _Event | None:
        """The last event of the call, or None at its deadline."""
        while (left := call.deadline - anyio.current_time()) > 0:
            with anyio.move_on_after(min(left, _STATUS_SECONDS)) as scope:
                while not (last := await self._next(call)):
                    scope.deadline = min(scope.deadline, call.deadline)
                return last
            if anyio.current_time() < call.deadline:
                await self._send(_Envelope("status", call.id))
        return None

    async def _stop(self, call: RunningCall) -> str:
        """Ends the work, and says where it was."""
        call.running = None
        ended = None
        # A tactic that has looped for longer takes longer to unwind.
        grace = _GRACE_SECONDS + min((anyio.current_time() - call.began) / 10, 5)
        with suppress(ChildDied), anyio.move_on_after(grace, shield=True):
            await self._send(_Envelope("cancel", call.id))
            while not ended:
                ended = await self._next(call)
        if not ended:
            self.retired = True
            self.child.kill()
        return call.stopped(f"after {call.seconds:g} s")

    async def _next(self, call: RunningCall) -> _Event | None:
        """Takes in one event, and returns it if it is the call's last."""
        try:
            event = _EVENTS.decode(await self.child.receive())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self.child.kill()
            raise ChildDied("wrote something that is not a reply", "") from None
        if event.id != call.id:
            return None  # An answer to a `status` that crossed the reply.
        if event.reply or event.failure is not None:
            return event
        if started := event.started:
            call.unfinished[started.line] = started.name
            call.elaborated += 1
        elif finished := event.finished:
            call.unfinished.pop(finished.line, None)
            if finished.notes or finished.sorry:
                call.finished[finished.line] = finished
        elif event.running is not msgspec.UNSET:
            call.running = call.watcher.running = event.running
            call.watcher.status = call.stopped("Lean is") if call.where() else "Lean is working"
            call.watcher.finished = [*call.finished.values()]
        elif event.stored:
            self._remember(call.source)
            call.stored = anyio.current_time()
        elif event.reached and call.tactic_seconds and not call.in_tactic:
            call.seconds, call.in_tactic = call.tactic_seconds, True
            call.deadline = anyio.current_time() + call.seconds
        elif event.inexact:
            call.inexact = True
        elif event.retire:
            self.retired = True
        return None

    def _remember(self, source: Source) -> None:
        assert source.document is not None
        self.documents[source.document] = source
        self.documents.move_to_end(source.document)
        is_file = source.document == str(source.path)
        peers = [name for name, s in self.documents.items() if (name == str(s.path)) == is_file]
        for name in peers[: -(_KEPT_FILES if is_file else _KEPT_SNIPPETS)]:
            del self.documents[name]
            self._replayed.pop(name, None)
            self._forget.append(name)
