"""The HTTP routes: MCP at `/mcp` and at the older `/sse`, `/metrics`, `/health` and JSON routes.

All but `/health` are guarded by `access.py`. The token decides the workspace, and a session answers
only to the token that opened it.
"""

from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.engine.activity import SharedAgent
from lean_mcp.project.dependent_project import create_dependent_project
from lean_mcp.server.app import make_server
from lean_mcp.server.calls import Calls
from lean_mcp.server.daemon.handles import handle_numbers
from lean_mcp.server.daemon.host import Host
from lean_mcp.server.http.access import OWNER, guarded
from lean_mcp.server.http.json_routes import Endpoint, json_endpoints
from lean_mcp.server.http.metrics import Metrics

_MESSAGES = "/messages"


@dataclass(frozen=True)
class _SseSessions:
    server: Server[Any]
    transport: SseServerTransport

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self.transport.connect_sse(scope, receive, send) as (read, write):
            await self.server.run(read, write, self.server.create_initialization_options())


def _with_or_without_slash(
    path: str, endpoint: Endpoint | ASGIApp, method: str | None = None, limit: int | None = None
) -> list[Route]:
    """Clients use both forms, and not all of them follow a redirect."""
    methods = [method] if method else None
    return [Route(p, endpoint, methods=methods, max_body_size=limit) for p in (path, f"{path}/")]


async def _workspace(host: Host, name: str, stack: AsyncExitStack) -> LazyWorkspace:
    if name == OWNER:
        host.warm()
        return host.workspace
    served = host.workspace
    root = create_dependent_project((await served.get()).project, name)
    settings = served.settings.model_copy(update={"project": root})
    workspace = await stack.enter_async_context(LazyWorkspace.open(settings, served.pool))
    workspace.numbers = handle_numbers(root.with_suffix(".handles"), root)
    return workspace


@asynccontextmanager
async def application(host: Host, name: str, tokens: Mapping[str, str]) -> AsyncIterator[ASGIApp]:
    """`name` is the address that it listens on, as the user gave it."""
    settings = host.workspace.settings
    calls: dict[str, Calls] = {}

    def caller(context: ServerRequestContext[Any]) -> tuple[Calls, Hashable]:
        request = context.request
        assert isinstance(request, Request)
        token: str = request.user.username
        if token != OWNER:
            return calls[token], SharedAgent(token)  # More sessions must not buy more turns.
        session = request.headers.get("mcp-session-id") or request.query_params.get("session_id")
        return calls[token], session or request.client

    server = make_server(caller)
    limit = settings.max_request_bytes
    streamable = StreamableHTTPSessionManager(server, max_request_body_size=limit)
    sse = SseServerTransport(f"{_MESSAGES}/", max_request_body_size=limit)
    metrics = Metrics(host.stats, host.workspace.pool)

    async def show_metrics(_: Request) -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    routes = [
        *_with_or_without_slash("/mcp", StreamableHTTPASGIApp(streamable)),
        *_with_or_without_slash("/sse", _SseSessions(server, sse), "GET"),
        Mount(_MESSAGES, sse.handle_post_message),
        *_with_or_without_slash("/metrics", show_metrics, "GET"),
    ]
    for path, endpoint in json_endpoints(calls).items():
        routes += _with_or_without_slash(path, endpoint, "POST", limit)
    unknown = PlainTextResponse("MCP is at /mcp and /sse.\n", 404)
    private = guarded(
        Router(routes, redirect_slashes=False, default=unknown), settings, name, tokens
    )
    health = Route("/health", JSONResponse({"status": "ok"}))

    async with AsyncExitStack() as stack:
        for token in tokens:
            workspace = await _workspace(host, token, stack)
            calls[token] = Calls(workspace, host.stats, settings.max_rate)
        await stack.enter_async_context(streamable.run())
        yield Router([health], redirect_slashes=False, default=private)
