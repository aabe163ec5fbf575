"""MCP over HTTP: streamable at `/mcp`, the older SSE at `/sse`, `/metrics` and `/health`.
The plain JSON routes are in `routes`.

Every route but `/health` checks Host and Origin, then the bearer token. The token decides the
workspace, and a session answers only to the token that opened it.
"""

import hmac
import ipaddress
import socket
from collections.abc import AsyncIterator, Hashable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

import uvicorn
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import AccessToken
from mcp.server.context import ServerRequestContext
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.dependent_project import create_dependent_project
from lean_mcp.server.app import make_server
from lean_mcp.server.calls import Calls
from lean_mcp.server.daemon.handles import handle_numbers
from lean_mcp.server.daemon.host import Host
from lean_mcp.server.http.metrics import Metrics
from lean_mcp.server.http.routes import ROUTES, Routes
from lean_mcp.settings import Settings
from lean_mcp.system.sandbox import choose_sandbox

OWNER = ""
"""The name of the one token that works in the project itself."""

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_MESSAGES = "/messages/"


def require_sandbox(settings: Settings, address: str) -> None:
    """Lean code can do all that its process can, so only the user may run it unconfined."""
    if not ipaddress.ip_address(address).is_loopback:
        what = f"Serving on {address}"
    elif settings.tokens or settings.allowed_hosts:
        what = f"The {'tokens' if settings.tokens else 'allowed_hosts'} setting"
    else:
        return
    if choose_sandbox(settings.sandbox) is None:
        why = "it is turned off" if settings.sandbox == "off" else "none works on this system"
        raise LeanMcpError(f"{what} needs the sandbox, and {why}.")


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


class _Tokens:
    def __init__(self, tokens: Mapping[str, str]) -> None:
        self._tokens = tokens

    async def verify_token(self, token: str) -> AccessToken | None:
        given = token.encode()
        for name, secret in self._tokens.items():
            if hmac.compare_digest(given, secret.encode()):
                return AccessToken(token=token, client_id=name, scopes=[])
        return None


def guarded(app: ASGIApp, settings: Settings, host: str, tokens: Mapping[str, str]) -> ASGIApp:
    own = socket.gethostname() if host in ("0.0.0.0", "::") else bracketed(host)
    origins = [f"{scheme}://{name}" for scheme in ("http", "https") for name in _LOOPBACK]

    def any_port(*names: str) -> list[str]:
        return [form for name in names for form in (name, f"{name}:*")]

    headers = TransportSecurityMiddleware(
        TransportSecuritySettings(
            allowed_hosts=any_port(*_LOOPBACK, own, *settings.allowed_hosts),
            allowed_origins=[*any_port(*origins), *settings.allowed_origins],
        )
    )
    authenticated = AuthenticationMiddleware(
        RequireAuthMiddleware(app, []), BearerAuthBackend(_Tokens(tokens))
    )

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/health":
            await JSONResponse({"status": "ok"})(scope, receive, send)
        else:
            refusal = await headers.validate_request(Request(scope))
            await (refusal or authenticated)(scope, receive, send)

    return guard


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
    routes: dict[str, Routes] = {}

    def caller(context: ServerRequestContext[Any]) -> tuple[Calls, Hashable]:
        request = context.request
        assert isinstance(request, Request)
        token: str = request.user.username
        if token != OWNER:
            return calls[token], token  # More sessions must not buy more turns.
        session = request.headers.get("mcp-session-id") or request.query_params.get("session_id")
        return calls[token], session or request.client

    server = make_server(caller)
    limit = settings.max_request_bytes
    streamable = StreamableHTTPSessionManager(server, max_request_body_size=limit)
    sse = SseServerTransport(_MESSAGES, max_request_body_size=limit)
    metrics = Metrics(host.stats, host.workspace.pool)

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        path, method = scope["path"].rstrip("/"), scope["method"]
        if path == "/mcp":
            await streamable.handle_request(scope, receive, send)
        elif (method, path) == ("GET", "/sse"):
            async with sse.connect_sse(scope, receive, send) as (read, write):
                await server.run(read, write, server.create_initialization_options())
        elif f"{path}/" == _MESSAGES:
            await sse.handle_post_message(scope, receive, send)
        elif method == "POST" and path in ROUTES:
            request = Request(scope, receive)
            token = request.user.username
            response = await routes[token].answer(path, request, token or request.client)
            await response(scope, receive, send)
        elif (method, path) == ("GET", "/metrics"):
            await Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)(scope, receive, send)
        else:
            await PlainTextResponse("MCP is at /mcp and /sse.\n", 404)(scope, receive, send)

    async with AsyncExitStack() as stack:
        for token in tokens:
            workspace = await _workspace(host, token, stack)
            calls[token] = Calls(workspace, host.stats, settings.max_rate)
            routes[token] = Routes(workspace, calls[token], host.stats)
        await stack.enter_async_context(streamable.run())
        yield guarded(route, settings, name, tokens)


class WebServer(uvicorn.Server):
    app: ASGIApp
    """Set before serving. A bad certificate is then found before anything has started."""

    def __init__(self, certificate: str | None, key: str | None) -> None:
        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            await self.app(scope, receive, send)

        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=3,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
        try:
            config.load()
        except OSError as error:
            raise LeanMcpError(f"Cannot use the TLS certificate and key: {error}") from error
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Event streams never end by themselves, so there is no use in waiting for them.
        for connection in list(self.server_state.connections):
            connection.transport.close()
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The host hears them, and ends Lean too."""
        yield
