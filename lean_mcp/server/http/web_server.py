"""Uvicorn, as `serve --http` and the prover loop run it."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from lean_mcp.errors import LeanMcpError


def listen(host: str, port: int, family: int = socket.AF_INET) -> socket.socket:
    listener = socket.create_server((host, port), family=family)
    # Connections inherit this. Without it a reply's second part waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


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
