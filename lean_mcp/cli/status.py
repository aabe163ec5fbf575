"""`lean-mcp status`: this project's background processes. It starts none."""

import argparse
import json
from collections.abc import Iterator
from typing import Literal

import msgspec

from lean_mcp.project.root import find_root
from lean_mcp.server.daemon import address
from lean_mcp.server.daemon.attach import status_of
from lean_mcp.server.daemon.messages import ServerStatus
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _megabytes(size: int) -> str:
    return f"{size >> 20} MB"


def _describe(server: ServerStatus | Literal["silent"]) -> Iterator[str]:
    if server == "silent":
        yield "a server does not answer; `lean-mcp stop` ends it"
        return
    workers, judges = server.workers, server.judges
    yield (
        f"server {server.pid}: version {server.version}, up {server.seconds} s, "
        f"{_megabytes(server.memory)}, clients {server.clients}"
        + (f", {server.url}" if server.url else "")
    )
    yield f"  calls: {server.running} running, {server.queued} queued"
    yield (
        f"  workers: {len(workers)} of {server.max_workers}, judges: {len(judges)}, "
        f"{_megabytes(sum(w.memory for w in workers + judges))} of {_megabytes(server.budget)}"
    )
    for w in workers:
        yield f"    {w.pid} {w.state}, {_megabytes(w.memory)}, documents {w.documents}"
    for judge in judges:
        yield f"    {judge.pid} judge, {judge.state}, {_megabytes(judge.memory)}"
    for tool, took in server.latencies.items():
        yield f"  {tool}: calls {took.calls}, p50 {took.p50_ms} ms, p99 {took.p99_ms} ms"


def run(settings: Settings, args: argparse.Namespace) -> int:
    root = find_root(settings)
    answers = (status_of(path) for path in address.all_of(settings, root))
    servers = [answer for answer in answers if answer is not None]
    if args.json:
        found: list[object] = [
            {} if server == "silent" else msgspec.to_builtins(server) for server in servers
        ]
        print(json.dumps({"project": str(root), "servers": found}))
    else:
        lines = [line for server in servers for line in _describe(server)]
        print("\n".join([str(root), *(lines or ["no server is running"])]))
    return 0
