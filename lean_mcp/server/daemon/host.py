"""The process that owns a project's pool: it serves every client of the project's socket."""

import asyncio
import importlib
import itertools
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any, cast

import anyio
import msgspec

from lean_mcp import __version__
from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.server import commands
from lean_mcp.server.calls import Calls
from lean_mcp.server.daemon import address
from lean_mcp.server.daemon.handles import handle_numbers
from lean_mcp.server.daemon.messages import (
    PROGRESS,
    Departure,
    Greeting,
    Mcp,
    Request,
    Retire,
    ServerStatus,
    Status,
    Stop,
    WorkerUsage,
)
from lean_mcp.server.reply import Reply
from lean_mcp.server.stats import Stats
from lean_mcp.settings import Settings
from lean_mcp.system import posix
from lean_mcp.system.process_folders import ProcessFolder

_UPKEEP_SECONDS = 1.0

_REQUESTS: msgspec.json.Decoder[Request] = msgspec.json.Decoder(Request)

_agents = itertools.count()


class _Lines:
    """A connection, in the shape of the files that the SDK's stdio transport reads and writes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.gone = anyio.CancelScope()
        self.agent = next(_agents)

    def __aiter__(self) -> "_Lines":
        return self

    async def __anext__(self) -> str:
        with suppress(OSError, ValueError):
            if line := await self._reader.readline():
                return line.decode(errors="replace")
        self.gone.cancel()
        raise StopAsyncIteration

    def send(self, line: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(line + b"\n")

    def answer(self, message: Greeting | Reply | ServerStatus | Departure) -> None:
        self.send(msgspec.json.encode(message))

    async def write(self, text: str) -> None:
        self.send(text.rstrip("\n").encode())

    async def flush(self) -> None:
        with suppress(OSError):
            await self._writer.drain()

    async def until_closed(self) -> None:
        async for _ in self:
            pass


class Host:
    def __init__(self, workspace: LazyWorkspace, root: Path, path: Path) -> None:
        """Use `open`."""
        self.workspace = workspace
        self.stats = Stats()
        self.calls = Calls(workspace, self.stats)
        self.stopping = anyio.Event()
        self.url: str | None = None
        """Where it serves HTTP too. Then it stays until it is stopped."""
        self._root, self._path = root, path
        self._clients: set[_Lines] = set()
        self._connections = 0
        self._started = self._used = anyio.current_time()
        self._warm = False
        workspace.show = self._show

    @classmethod
    @asynccontextmanager
    async def open(
        cls, settings: Settings, root: Path, listener: socket.socket, url: str | None = None
    ) -> AsyncIterator["Host"]:
        """Serves the socket until the block ends."""
        path = Path(listener.getsockname())
        identity = path.stat().st_ino
        record = ProcessFolder(settings.cache_dir)
        record.record(os.getpid(), root)
        try:
            async with LazyWorkspace.open(settings) as workspace:
                host = cls(workspace, root, path)
                host.url = url
                workspace.numbers = handle_numbers(address.handles(path), root)
                workspace.tasks.start(host._accept, listener)
                workspace.tasks.start(host._keep_up)
                workspace.tasks.start(host._hear_signals)
                try:
                    yield host
                finally:
                    with suppress(OSError):
                        if path.stat().st_ino == identity:
                            path.unlink()
                            if not (log := path.with_suffix(".log")).stat().st_size:
                                log.unlink()
        finally:
            listener.close()
            record.remove()

    def warm(self) -> None:
        """Not before an agent comes: a command has no use for a worker that it did not ask for."""
        if not self._warm:
            self._warm = True
            self.workspace.tasks.start(self.workspace.stay_warm)

    def status(self) -> ServerStatus:
        pool = self.workspace.pool
        return ServerStatus(
            pid=os.getpid(),
            version=__version__,
            url=self.url,
            seconds=round(anyio.current_time() - self._started),
            clients=len(self._clients),
            memory=posix.private_memory(os.getpid()),
            workers=[WorkerUsage(w.pid, w.state, w.memory, w.documents) for w in pool.workers()],
            judges=[WorkerUsage(w.pid, w.state, w.memory, w.documents) for w in pool.judges()],
            max_workers=pool.max_workers,
            budget=pool.budget,
            running=self.stats.running.total(),
            queued=pool.queued,
            latencies=self.stats.latencies(),
        )

    def _show(self, step: str) -> None:
        if self.url:
            print(f"lean-mcp: {step}", file=sys.stderr, flush=True)
        for client in self._clients:
            client.send(PROGRESS + " ".join(step.splitlines()).encode(errors="replace"))

    async def _hear_signals(self) -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async for _ in signals:
                self.stopping.set()

    async def _keep_up(self) -> None:
        while True:
            await anyio.sleep(_UPKEEP_SECONDS)
            # A task for each round, so that one that fails is not the last.
            self.workspace.tasks.start(self._tidy)

    async def _tidy(self) -> None:
        self._stop_if_idle()
        await self.workspace.pool.shrink()

    def _stop_if_idle(self) -> None:
        if self._connections or self.url:
            return
        settings = self.workspace.settings
        waited = anyio.current_time() - self._used
        wanted = settings.share and waited < settings.idle_exit
        if not (wanted and self._path.exists() and self._root.exists()):
            self.stopping.set()

    async def _accept(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        while True:
            await anyio.wait_readable(listener)
            try:
                connection, _ = listener.accept()
            except OSError:  # Out of descriptors, or the client has left.
                await anyio.sleep(0.1)
                continue
            self._connections += 1
            self.workspace.tasks.start(self._converse, connection)

    async def _converse(self, connection: socket.socket) -> None:
        limit = self.workspace.settings.max_request_bytes
        lines = None
        try:
            reader, writer = await asyncio.open_connection(sock=connection, limit=limit)
            lines = _Lines(reader, writer)
            with closing(writer), lines.gone:
                if not self.stopping.is_set():
                    lines.answer(Greeting(os.getpid()))
                    if line := await anext(lines, None):
                        await self._serve(_REQUESTS.decode(line), lines)
        finally:
            self._connections -= 1
            if lines and lines in self._clients:
                self._clients.remove(lines)
                self._used = anyio.current_time()
            self._stop_if_idle()

    async def _serve_mcp(self, lines: _Lines) -> None:
        # Loading the SDK doubles the time to start, and commands have no use for it.
        await anyio.to_thread.run_sync(importlib.import_module, "lean_mcp.server.app")
        from mcp.server.stdio import stdio_server

        from lean_mcp.server.app import make_server

        server = make_server(lambda _: (self.calls, lines.agent))
        async with stdio_server(cast(Any, lines), cast(Any, lines)) as (read, write):
            await server.run(read, write, server.create_initialization_options())

    async def _serve(self, request: Request, lines: _Lines) -> None:
        match request:
            case Mcp():
                self._clients.add(lines)
                self.warm()
                await self._serve_mcp(lines)
            case Status():
                lines.answer(self.status())
            case Retire() | Stop():
                leaves = isinstance(request, Stop) or not (self._clients or self.url)
                lines.answer(Departure(leaves))
                if leaves:
                    self.stopping.set()
            case command:
                self._clients.add(lines)
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(lines.until_closed)
                    reply = await commands.answer(self.calls, command, lines.agent)
                    lines.answer(Reply(reply.status, reply.text.encode(errors="replace").decode()))
