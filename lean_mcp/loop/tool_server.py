"""The tools, as the prover loop lends them to its agents: MCP over HTTP on loopback.

Each session has a token of its own, which ends with it. The token is good for one problem: it can
lock no other statement, and change no other file, notes or plan. Every call is reported.
"""

import secrets
from collections.abc import AsyncIterator, Callable, Hashable, Mapping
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
from lean_mcp.problems.folder.folder_verdict import FolderVerdict
from lean_mcp.project.revision import is_module
from lean_mcp.server.app import make_server
from lean_mcp.server.calls import Calls, Notify
from lean_mcp.server.http.access import guarded
from lean_mcp.server.http.web_server import WebServer, listen
from lean_mcp.server.replies.folder_text import folder_reply
from lean_mcp.server.replies.verdict_text import verdict_text
from lean_mcp.server.reply import Reply
from lean_mcp.server.stats import Stats
from lean_mcp.server.tools.lean_problem import ProblemArguments, problem_reply
from lean_mcp.server.tools.tool import AnyTool
from lean_mcp.settings import Settings
from safeverify.verdict import Verdict

_HOST = "127.0.0.1"
_UNFINISHED = Reply("error", "The session ended before this call did.")


class _SessionCalls(Calls):
    """The calls of one session, which are kept to its problem and are reported."""

    def __init__(
        self,
        ws: Workspace,
        stats: Stats,
        problem: str,
        file: str | None,
        called: Callable[[Call], bool],
    ) -> None:
        """`file` is the working file. None is for a folder, in a project of its own."""
        super().__init__(LazyWorkspace(ws.settings, ws.tasks, ws.pool, ws), stats)
        self._problem, self._file, self._called = problem, file, called
        self._open: dict[anyio.CancelScope, anyio.Event] = {}

    async def answer(
        self, tool: AnyTool, given: Mapping[str, object], agent: Hashable, notify: Notify
    ) -> Reply:
        started, reply = anyio.current_time(), _UNFINISHED
        scope, left = anyio.CancelScope(), anyio.Event()
        self._open[scope] = left
        try:
            with scope:
                try:
                    reply = await self._outside_problem(tool, given) or await super().answer(
                        tool, given, agent, notify
                    )
                finally:
                    call = Call(
                        tool=tool.name,
                        arguments=dict(given),
                        status=reply.status,
                        waiting=reply.waiting,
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

    async def _outside_problem(self, tool: AnyTool, given: Mapping[str, object]) -> Reply | None:
        try:
            effects = tool.operation(given).effects
        except LeanMcpError as error:
            return Reply("error", str(error))
        allowed = effects.problem in (None, self._problem) and not effects.new_statement
        if allowed and effects.edit:
            project = (await self._workspace.get()).project
            try:
                places = {*map(project.resolve, effects.edit.paths)}
                if self._file is None:
                    allowed = all(place.is_dir() or is_module(place.name) for place in places)
                else:
                    allowed = places == {project.resolve(self._file)}
            except LeanMcpError:
                allowed = False
        if allowed:
            return None
        where = self._file or "the project's Lean files"
        why = f"You work only on the problem {self._problem}, which is locked, in {where}."
        return Reply("error", f"Nothing was done. {why} For experiments, use lean_run.")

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
        self._sessions: dict[str, _SessionCalls] = {}

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator["ToolServer"]:
        with listen(_HOST, 0) as port:
            tools = cls(f"http://{_HOST}:{port.getsockname()[1]}/mcp")
            sessions = StreamableHTTPSessionManager(
                make_server(tools._caller),
                stateless=True,
                max_request_body_size=settings.max_request_bytes,
            )
            server = WebServer(None, None)
            server.app = guarded(sessions.handle_request, settings, _HOST, tools._tokens)

            async def serve() -> None:
                with anyio.CancelScope(shield=True):
                    await server.serve([port])

            async with sessions.run(), anyio.create_task_group() as tasks:
                tasks.start_soon(serve)
                try:
                    yield tools
                finally:
                    server.should_exit = True

    def _caller(self, context: ServerRequestContext[Any]) -> tuple[Calls, Hashable]:
        assert isinstance(context.request, Request)
        calls = self._sessions[context.request.user.username]
        return calls, calls

    @asynccontextmanager
    async def serve(
        self, ws: Workspace, problem: str, called: Callable[[Call], bool]
    ) -> AsyncIterator[Endpoint]:
        name, token = secrets.token_hex(8), secrets.token_urlsafe(32)
        whole = ws.store.is_folder(problem)
        file = None if whole else (await statements.find(ws, problem)).working_file or ""
        self._sessions[name] = _SessionCalls(ws, self._stats, problem, file, called)
        self._tokens[name] = token
        try:
            yield Endpoint(self._url, token, ws.settings.reply_within + 60)
        finally:
            del self._tokens[name]
            await self._sessions.pop(name).aclose()

    async def state(self, ws: Workspace, problem: str) -> str:
        return (await problem_reply(ws, ProblemArguments(name=problem))).text

    def describe(self, verdict: Verdict | FolderVerdict) -> str:
        return verdict_text(verdict) if isinstance(verdict, Verdict) else folder_reply(verdict).text
