"""The start of the background process. `attach` gives it a listening socket, and on stdin the
settings."""

import gc
import sys

import msgspec

from lean_mcp.server.daemon.messages import HostStart
from lean_mcp.system import posix


def main() -> None:
    # A client is waiting, and the imports make no garbage worth collecting.
    gc.disable()
    launch = msgspec.json.decode(sys.stdin.buffer.read(), type=HostStart)
    if launch.detach:
        # Leave the starter's process tree, which its own client may kill as a whole.
        posix.detach()

    import socket
    from pathlib import Path

    import anyio

    from lean_mcp.server.daemon.host import Host
    from lean_mcp.settings import Settings

    if launch.for_mcp:
        import lean_mcp.server.app  # noqa: F401 (it loads fastest now, with nothing else running)

    async def serve() -> None:
        settings = Settings.model_validate(launch.settings)
        listener = socket.socket(fileno=launch.listener)
        async with Host.open(settings, Path(sys.argv[-1]), listener) as host:
            gc.freeze()
            gc.enable()
            await host.stopping.wait()

    anyio.run(serve)
