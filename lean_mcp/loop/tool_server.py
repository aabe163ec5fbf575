"""The tools, as the prover loop lends them to its agents: MCP over HTTP on loopback.

Each session has a token of its own, which ends with it. The token is good for one problem: it can
lock no other statement, and change no other file, notes or plan. Every call is reported.
"""

import secrets
import socket
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request

from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.loop.events import Call
from lean_mcp.loop.session import Endpoint
from lean_mcp.problems import statements
from lean_mcp.problems.opening import open_problem
from lean_mcp.server.app import make_server
from lean_mcp.server.calls import Calls, Notify, Reply
from lean_mcp.server.http.web_server import WebServer, guarded
from lean_mcp.server.replies.verdict_text import verdict_text
from lean_mcp.server.stats import Stats
from lean_mcp.server.tools.lean_problem import opened_text
from lean_mcp.server.tools.tool import Tool
from lean_mcp.settings import Settings
from lean_mcp.store.database import Locked
from safeverify.verdict import Verdict

_HOST = "127.0.0.1"
_UNFINISHED = Reply("The session ended before this call did.", is_error=True)


class _Seat(Calls):
    def __init__(
        self, ws: Workspace, stats: Stats, locked: Locked, called: Callable[[Call], bool]
    ) -> None:
        super().__init__(LazyWorkspace(ws.settings, ws.tasks, ws.pool, ws), stats)
        self._problem, self._file, self._called = locked.name, locked.working_file or "", called
        self._open: dict[anyio.CancelScope, anyio.Event] = {}

    async def answer(
        self, tool: Tool[Any], given: dict[str, Any], agent: Hashable, notify: Notify
    ) -> Reply:
        started, reply = anyio.current_time(), _UNFINISHED
        scope, left = anyio.CancelScope(), anyio.Event()
        self._open[scope] = left
        try:
            with scope:
                try:
                    reply = await self._trespass(tool, given) or await super().answer(
                        tool, given, agent, notify
                    )
                finally:
                    call = Call(
                        tool=tool.name,
                        arguments=given,
                        reply=reply.text,
                        is_error=reply.is_error,
                        seconds=round(anyio.current_time() - started, 3),
                    )
                    goes_on = self._called(call)
                if not goes_on:
                    await anyio.sleep_forever()
        finally:
            del self._open[scope]
            left.set()
        return reply

    async def _trespass(self, tool: Tool[Any], given: dict[str, Any]) -> Reply | None:
        named = given.get("name" if tool.name == "lean_problem" else "problem")
        locks = tool.name == "lean_problem" and given.get("path") is not None
        allowed = named in (None, self._problem) and given.get("statement") is None and not locks
        if tool.name == "lean_edit":
            project = (await self._workspace.get()).project
            try:
                allowed = project.resolve(str(given.get("path"))) == project.resolve(self._file)
            except LeanMcpError:
                allowed = False
        if allowed:
            return None
        why = f"You work only on the problem {self._problem}, which is locked, in {self._file}."
        return Reply(f"Nothing was done. {why} For experiments, use lean_run.", is_error=True)

    async def aclose(self) -> None:
        """Every call has been reported when this returns, and Lean's work on it has stopped."""
        self.abandon()
        with anyio.CancelScope(shield=True):
            for scope, left in list(self._open.items()):
                scope.cancel()
                await left.wait()


class ToolServer:
    def __init__(self, url: str) -> None:
        """Use `open`."""
        self._url = url
        self._stats = Stats()
        self._tokens: dict[str, str] = {}
        self._seats: dict[str, _Seat] = {}

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator["ToolServer"]:
        with socket.create_server((_HOST, 0)) as port:
            # Without it a reply's second part waits 40 ms for an acknowledgement.
            port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            gate = cls(f"http://{_HOST}:{port.getsockname()[1]}/mcp")
            sessions = StreamableHTTPSessionManager(
                make_server(gate._caller),
                stateless=True,
                max_request_body_size=settings.max_request_bytes,
            )
            server = WebServer(None, None)
            server.app = guarded(sessions.handle_request, settings, _HOST, gate._tokens)

            async def serve() -> None:
                with anyio.CancelScope(shield=True):
                    await server.serve([port])

            async with sessions.run(), anyio.create_task_group() as tasks:
                tasks.start_soon(serve)
                try:
                    yield gate
                finally:
                    server.should_exit = True

    def _caller(self, context: ServerRequestContext[Any]) -> tuple[Calls, Hashable]:
        assert isinstance(context.request, Request)
        seat = self._seats[context.request.user.username]
        return seat, seat

    @asynccontextmanager
    async def serve(
        self, ws: Workspace, problem: str, called: Callable[[Call], bool]
    ) -> AsyncIterator[Endpoint]:
        name, token = secrets.token_hex(8), secrets.token_urlsafe(32)
        self._seats[name] = _Seat(ws, self._stats, await statements.find(ws, problem), called)
        self._tokens[name] = token
        try:
            yield Endpoint(self._url, token, ws.settings.reply_within + 60)
        finally:
            del self._tokens[name]
            await self._seats.pop(name).aclose()

    async def state(self, ws: Workspace, problem: str) -> str:
        return await opened_text(ws, problem, await open_problem(ws, problem))

    def describe(self, verdict: Verdict) -> str:
        return verdict_text(verdict)
