"""python -m tools.conformance FOLDER: runs the MCP conformance suite and Inspector on loopback.

FOLDER is where `npm install @modelcontextprotocol/{conformance,inspector}` was run; both need
Node 22. The suite cannot send a token, so it goes through a proxy that adds one and changes nothing
else. Scenarios that need the suite's own tools, resources or prompts do not apply.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import anyio
import httpx2
import uvicorn
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from tools.soak.site import COMMAND, Site, Web

_SCENARIOS = (
    "server-initialize",
    "ping",
    "tools-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
)
_CALL = ["--method", "tools/call", "--tool-name", "lean_run", "--tool-arg", "code=#eval 6 * 7"]


def _proxy(web: Web, http: httpx2.AsyncClient) -> uvicorn.Server:
    async def forward(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        headers = [*request.headers.items(), ("authorization", f"Bearer {web.token}")]
        sent = httpx2.Request(
            request.method, web.url, headers=headers, content=await request.body()
        )
        answer = await http.send(sent, stream=True)
        closing = BackgroundTask(answer.aclose)
        reply = StreamingResponse(
            answer.aiter_raw(), answer.status_code, answer.headers, None, closing
        )
        await reply(scope, receive, send)

    return uvicorn.Server(
        uvicorn.Config(forward, lifespan="off", log_level="error", timeout_graceful_shutdown=1)
    )


async def _check(programs: Path, site: Site, scenarios: list[str]) -> bool:
    async def passes(name: str, command: list[str], holds: str = "") -> bool:
        with anyio.fail_after(600):
            done = await anyio.run_process(
                command,
                env=site.env,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                check=False,
            )
        said = done.stdout.decode()
        good = done.returncode == 0 and holds in said
        print(f"pass {name}" if good else f"FAIL {name}\n{said[-600:]}", flush=True)
        return good

    results = []
    async with site.http() as web, httpx2.AsyncClient(trust_env=False) as http:
        with socket.create_server(("127.0.0.1", 0)) as port:
            suite = [str(programs / "conformance"), "server", "--url"]
            suite += [f"http://127.0.0.1:{port.getsockname()[1]}/mcp", "--scenario"]
            proxy = _proxy(web, http)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(proxy.serve, [port])
                results += [await passes(name, [*suite, name]) for name in scenarios]
                proxy.should_exit = True
        token = ["--header", f"Authorization: Bearer {web.token}"]
        variables = [f"{k}={v}" for k, v in site.env.items() if k.startswith(("LEAN_", "PYTHONP"))]
        targets = {
            "http": [web.url, *token],
            "sse": [web.url.removesuffix("mcp") + "sse", *token],
            "stdio": [*COMMAND, "--", *(part for one in variables for part in ("-e", one))],
        }
        for name, target in targets.items():
            inspector = [str(programs / "mcp-inspector"), "--cli", *target]
            listing = [*inspector, "--method", "tools/list", "--strict"]
            results.append(await passes(f"Inspector lists tools, {name}", listing, "lean_submit"))
            results.append(await passes(f"Inspector calls one, {name}", inspector + _CALL, "42"))
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.conformance", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scenarios", nargs="+", default=_SCENARIOS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (root := Path(name).resolve() / "project").mkdir()
        site = Site(root, idle_exit=0, socket_dir=root.parent / "sockets")
        programs = args.folder.absolute() / "node_modules" / ".bin"
        return 0 if anyio.run(_check, programs, site, args.scenarios) else 1


if __name__ == "__main__":
    sys.exit(main())
