"""`lean-mcp serve`: the MCP server, on stdio or with `--http` on a port."""

import argparse

from lean_mcp.errors import LeanMcpError
from lean_mcp.server.daemon.relay import Relay
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--http", action="store_true", help="serve /mcp and /sse, not stdio")
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="the port; 0 picks a free one (default: 8000)")
    parser.add_argument("--tls-cert", metavar="FILE", help="serve HTTPS with this PEM certificate")
    parser.add_argument(
        "--tls-key", metavar="FILE", help="the certificate's key, if that is in another file"
    )


def run(settings: Settings, args: argparse.Namespace) -> int:
    if args.http:
        import anyio

        from lean_mcp.cli.serve_http import serve_http

        anyio.run(serve_http, settings, args)
    elif any(value is not None for value in (args.host, args.port, args.tls_cert, args.tls_key)):
        raise LeanMcpError("--host, --port and the TLS flags need --http.")
    else:
        Relay(settings).run()
    return 0
