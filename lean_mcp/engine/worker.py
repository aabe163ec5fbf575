"""One Lean worker process: its protocol, its documents, and stopping its work.

A call that is cut short, by its time limit or by cancellation, leaves the process either idle or
dead. Work that ignores Lean's own cancellation, such as `#eval`, is killed.
"""

import secrets
import textwrap
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import anyio
import orjson

from lean_mcp.engine.activity import Activity, activity
from lean_mcp.engine.results import CommandResult, Stopped
from lean_mcp.engine.source import Opening, Source, difference
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import Header
from lean_mcp.project.lake import Setup
from lean_mcp.system.process import Child, ChildDied

Json = dict[str, Any]

SOURCES = Path(__file__).parent.parent / "worker"
PLAIN_EXPORT: Json = {
    "problem": False,
    **dict.fromkeys(("ownFolders", "watched", "wanted", "known", "holes"), ()),
}
"""The payload for an export that is held against no problem."""

_STATUS_SECONDS = 1.0
_GRACE_SECONDS = 1.5
_KEPT_FILES = 12
_KEPT_SNIPPETS = 16


class WorkerFailure(LeanMcpError):
    """The worker could not carry out a request."""


def module_setup(header: Header, setup: Setup) -> Json:
    """Lean's `ModuleSetup`."""
    imports = [
        {"module": i.module, "isExported": i.public, "isMeta": i.meta, "importAll": i.all}
        for i in header.imports
    ]
    return {
        "name": setup.module_name,
        "isModule": header.module,
        "imports": imports,
        "importArts": {},
        "dynlibs": setup.dynlibs,
        "plugins": setup.plugins,
        "options": setup.options,
    }


@dataclass
class RunningCall:
    """One request, and what its events have said so far."""

    source: Source
    watcher: Activity
    deadline: float
    seconds: float
    tactic_seconds: float | None
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    unfinished: dict[int, str] = field(default_factory=dict)
    """The name of each running command, by line."""
    running: Json | None = None
    began: float = field(default_factory=anyio.current_time)
    in_tactic: bool = False
    elaborated: int = 0
    finished: dict[int, CommandResult] = field(default_factory=dict)

    def where(self) -> str:
        hidden = self.source.hidden_lines

        def place(name: str, line: int) -> str:
            at = f"line {line - hidden}" if line > hidden else f"line {line} of the context"
            return f"{name}, {at}" if name else at

        if self.running and self.running["command"] in self.unfinished:
            name = self.unfinished[self.running["command"]]
            first = self.running["text"].partition("\n")[0]
            return f"{place(name, self.running['line'])}: {textwrap.shorten(first, 120)}"
        return " or ".join(place(name, line) for line, name in list(self.unfinished.items())[:3])

    def stopped(self, what: str) -> str:
        return f"{what} in {where}" if (where := self.where()) else what

    def error(self, kind: Literal["timeout", "crash"], description: str) -> Stopped:
        return Stopped(kind, description, [*self.finished.values()], self.in_tactic)

    def crash(self, death: ChildDied) -> Stopped:
        said = "\n".join(death.output.splitlines()[-3:])
        return self.error("crash", f"{self.stopped(f'Lean {death.reason}')}\n{said}".strip())


class Worker:
    def __init__(self, child: Child) -> None:
        self.child = child
        self.retired = False
        self.documents: OrderedDict[str, Source] = OrderedDict()
        self._forget: list[str] = []

    async def load(self, opening: Opening, setup: Setup, seconds: float) -> None:
        """Imports a header. A worker does that once."""
        request = {"op": "import", "setup": module_setup(opening.header, setup)}
        try:
            await self.call(request, Source(""), seconds)
        except Stopped as stopped:
            stopped.loading = True
            raise

    async def call(
        self, payload: Json, source: Source, seconds: float, tactic_seconds: float | None = None
    ) -> Json:
        """The reply. With `tactic_seconds`, that limit takes over when the tried tactic starts."""
        call = RunningCall(
            source, activity(), anyio.current_time() + seconds, seconds, tactic_seconds
        )
        call.watcher.finished = []
        try:
            await self._send({**payload, **self._text(source), "id": call.id})
            try:
                last = await self._wait(call)
            except anyio.get_cancelled_exc_class():
                await self._stop(call)
                raise
        except ChildDied as death:
            raise call.crash(death) from None
        if last is None:
            raise call.error("timeout", await self._stop(call))
        if "failure" in last:
            raise WorkerFailure(last["failure"])
        return {**last["reply"], "elaborated": call.elaborated}

    def _text(self, source: Source) -> Json:
        """The text, as a change to a document that the worker holds if there is one."""
        fields: Json = {"document": source.document, "forget": self._forget}
        self._forget = []
        base = next((name for name in (source.document, source.base) if name in self.documents), "")
        if not base:
            return {**fields, "text": source.text}
        self.documents.move_to_end(base)
        old, new = self.documents[base].text, source.text
        if old == new:
            return {**fields, "base": base}
        start, old_stop, new_stop = difference(old, new)
        first = len(old[:start].encode())
        stop = first + len(old[start:old_stop].encode())
        return {**fields, "base": base, "start": first, "stop": stop, "text": new[start:new_stop]}

    async def _send(self, message: Json) -> None:
        with anyio.CancelScope(shield=True):
            await self.child.send(orjson.dumps(message))

    async def _wait(self, call: RunningCall) -> Json | None:
        """The last message of the call, or None at its deadline."""
        while (left := call.deadline - anyio.current_time()) > 0:
            with anyio.move_on_after(min(left, _STATUS_SECONDS)) as scope:
                while not (last := await self._next(call)):
                    scope.deadline = min(scope.deadline, call.deadline)
                return last
            if anyio.current_time() < call.deadline:
                await self._send({"op": "status", "id": call.id})
        return None

    async def _stop(self, call: RunningCall) -> str:
        """Ends the work, and says where it was."""
        call.running = None
        ended = None
        # A tactic that has looped for longer takes longer to unwind.
        grace = _GRACE_SECONDS + min((anyio.current_time() - call.began) / 10, 5)
        with suppress(ChildDied), anyio.move_on_after(grace, shield=True):
            await self._send({"op": "cancel", "id": call.id})
            while not ended:
                ended = await self._next(call)
        if not ended:
            self.retired = True
            self.child.kill()
        return call.stopped(f"after {call.seconds:g} s")

    async def _next(self, call: RunningCall) -> Json | None:
        """Takes in one message, and returns it if it is the call's last."""
        try:
            message: Json = orjson.loads(await self.child.receive())
            if message["id"] != call.id:
                return None  # An answer to a `status` that crossed the reply.
        except (orjson.JSONDecodeError, KeyError, TypeError):
            self.child.kill()
            raise ChildDied("wrote something that is not a reply", "") from None
        if "reply" in message or "failure" in message:
            return message
        if started := message.get("started"):
            call.unfinished[started["line"]] = started["name"]
            call.elaborated += 1
        elif finished := message.get("finished"):
            call.unfinished.pop(finished["line"], None)
            if finished["notes"] or finished["sorry"]:
                call.finished[finished["line"]] = CommandResult.read(finished)
        elif "running" in message:
            call.running = message["running"]
            call.watcher.status = call.stopped("Lean is") if call.where() else "Lean is working"
            call.watcher.finished = [*call.finished.values()]
        elif "stored" in message:
            self._remember(call.source)
        elif "reached" in message and call.tactic_seconds and not call.in_tactic:
            call.seconds, call.in_tactic = call.tactic_seconds, True
            call.deadline = anyio.current_time() + call.seconds
        elif "retire" in message:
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
            self._forget.append(name)
