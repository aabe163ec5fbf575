"""Who may use the HTTP server: the checks of Host and Origin, and then of the bearer token."""

import hmac
import ipaddress
import socket
from collections.abc import Mapping

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings
from lean_mcp.system.sandbox import choose_sandbox

OWNER = ""
"""The name of the one token that works in the project itself."""

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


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
    """`app`, for requests that pass the checks. Their `user.username` is the token's name."""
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

    # Despite its name, the SDK's class is no ASGI middleware.
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await headers.validate_request(Request(scope))
        await (refusal or authenticated)(scope, receive, send)

    return guard
