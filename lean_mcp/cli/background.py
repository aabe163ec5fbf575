"""The background process. `attach` starts it, with a listening socket and its orders on stdin."""

import gc
import sys
from typing import TYPE_CHECKING, Any

from lean_mcp.errors import Unfinished
from lean_mcp.system import posix

if TYPE_CHECKING:
    from lean_mcp.api.lazy_workspace import LazyWorkspace


async def run_command(workspace: "LazyWorkspace", request: dict[str, Any]) -> dict[str, Any]:
    import argparse
    import importlib
    import logging

    from lean_mcp.api.compile import unfinished
    from lean_mcp.errors import LeanMcpError
    from lean_mcp.server.replies.report_text import report_text

    args = argparse.Namespace(**request["arguments"])
    try:
        ws = await workspace.get()
        text, code = await importlib.import_module(f"lean_mcp.cli.{args.command}").answer(ws, args)
        return {"text": text.encode(errors="replace").decode(), "code": code}
    except Unfinished as cause:
        why = report_text(unfinished(cause))
    except LeanMcpError as error:
        why = str(error)
    except Exception as error:  # The client would take a closed connection for a crash.
        logging.getLogger(__name__).exception("%s failed", args.command)
        why = f"{args.command} failed: {error!r}"
    return {"error": why.encode(errors="replace").decode()}


def main() -> None:
    # A client is waiting, and the imports make no garbage worth collecting.
    gc.disable()
    import json

    orders = json.load(sys.stdin.buffer)
    if orders["settings"]["share"]:
        # Leave the starter's process tree, which its own client may kill as a whole.
        posix.detach()

    import socket
    from pathlib import Path

    import anyio

    from lean_mcp.server.daemon.host import Host
    from lean_mcp.settings import Settings

    async def serve() -> None:
        settings = Settings.model_validate(orders["settings"])
        listener = socket.socket(fileno=orders["listener"])
        async with Host.open(settings, Path(sys.argv[-1]), listener, run_command) as host:
            gc.freeze()
            gc.enable()
            await host.stopping.wait()

    anyio.run(serve)
