"""`lean-mcp serve --http`. It is also the project's background process, so one pool serves all."""

import argparse
import re
import secrets
import socket
import sys
import time
from pathlib import Path

import anyio

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.root import find_root
from lean_mcp.server.daemon import address
from lean_mcp.server.daemon.attach import dismiss
from lean_mcp.server.daemon.host import Host
from lean_mcp.server.daemon.messages import Retire
from lean_mcp.server.http.access import OWNER, bracketed, require_sandbox
from lean_mcp.server.http.routes import application
from lean_mcp.server.http.web_server import WebServer, listen
from lean_mcp.settings import Settings
from lean_mcp.system.locks import locked_folder


def _tokens(settings: Settings) -> dict[str, str]:
    if settings.token and settings.tokens:
        # That token could edit the library that the others trust.
        raise LeanMcpError("Set token or tokens, not both.")
    tokens = {name: secret.get_secret_value() for name, secret in settings.tokens.items()}
    if not all(re.fullmatch(r"[a-z0-9_-]{1,64}", name) for name in tokens):
        raise LeanMcpError("A name in tokens is up to 64 of a-z, 0-9, _ and -.")
    if len(set(tokens.values())) < len(tokens):
        raise LeanMcpError("Two names in tokens have the same token.")
    if not tokens:
        given = settings.token
        tokens[OWNER] = secrets.token_urlsafe(32) if given is None else given.get_secret_value()
    if not all(re.fullmatch(r"[!-~]+", token) for token in tokens.values()):
        raise LeanMcpError("A token is one or more printable ASCII characters, with no space.")
    return tokens


def _bind(settings: Settings, host: str, port: int) -> socket.socket:
    try:
        family, *_, place = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        require_sandbox(settings, str(place[0]))
        return listen(str(place[0]), port, family)
    except (OSError, OverflowError, UnicodeError) as error:
        raise LeanMcpError(f"Cannot listen on {host} port {port}: {error}") from error


def _project_socket(settings: Settings, root: Path) -> socket.socket:
    """The shared one, unless a process with clients of its own is there."""
    if settings.share:
        path = address.shared(settings, root)
        while dismiss(path, Retire()):
            time.sleep(0.05)
        with locked_folder(path.parent):
            if (taken := address.connect(path)) is None:
                return address.listen(path)
            taken.close()
        print("lean-mcp: local agents keep the pool that they already have", file=sys.stderr)
    return address.listen(address.private(settings, root))


async def serve_http(settings: Settings, args: argparse.Namespace) -> None:
    if args.tls_key and not args.tls_cert:
        raise LeanMcpError("--tls-key needs --tls-cert.")
    tokens, root, name = _tokens(settings), find_root(settings), args.host or "127.0.0.1"
    with _bind(settings, name, 8000 if args.port is None else args.port) as port:
        scheme = "https" if args.tls_cert else "http"
        url = f"{scheme}://{bracketed(name)}:{port.getsockname()[1]}/mcp"
        server = WebServer(args.tls_cert, args.tls_key)
        listener = _project_socket(settings, root)
        async with (
            Host.open(settings, root, listener, url) as host,
            application(host, name, tokens) as server.app,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(server.serve, [port])
            if not (settings.token or settings.tokens):
                print(f"Token: {tokens[OWNER]}")
            print(f"Serving {root} at {url}", flush=True)
            await host.stopping.wait()
            server.should_exit = True
