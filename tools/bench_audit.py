"""Times audits of a small change to a project, beside `lake build` of the same change.

It works in a copy of the project, and checks every answer. The change is a new theorem at the end
of FILE, so that Lake rebuilds FILE and all that imports it.
"""

import argparse
import itertools
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio

from lean_mcp import AsyncLean
from lean_mcp.problems.audit.private_copy import audit_folder
from lean_mcp.server.replies.audit_text import audit_reply
from tools.soak.site import Site, call, remote

Ask = Callable[[], Awaitable[str]]
_numbers = itertools.count()


async def timed(ask: Ask, expected: str) -> float:
    began = time.perf_counter()
    reply = await ask()
    if not (reply.startswith("CLEAN") and expected in reply):
        raise SystemExit(f"A wrong answer: {reply}")
    return time.perf_counter() - began


async def measure(root: Path, path: str, rounds: int) -> None:
    site, text = Site(root, watch=False), (root / path).read_text("utf-8")

    async def compare(label: str, ask: Ask) -> None:
        await timed(ask, "")
        samples = []
        for _ in range(rounds):
            name = f"benchmark{next(_numbers)}"
            (root / path).write_text(f"{text}\ntheorem {name} : 1 < 2 := by decide\n", "utf-8")
            changed, again = await timed(ask, name), await timed(ask, name)
            began = time.perf_counter()
            await anyio.run_process([lake, "build"], cwd=root)
            samples.append((changed, time.perf_counter() - began, again))
        medians = (f"{statistics.median(column):.2f} s" for column in zip(*samples, strict=True))
        print(f"| {label} | {' | '.join(medians)} |", flush=True)

    async def in_python() -> str:
        return audit_reply(await lean.audit()).text

    async def from_a_shell() -> str:
        return (await site.command("audit")).stdout.decode()

    async with AsyncLean(root, data_dir=site.settings["data_dir"], watch=False) as lean:
        lake, copies = lean.workspace.project.toolchain.lake, audit_folder(lean.workspace)
        began = time.perf_counter()
        await anyio.run_process([lake, "build"], cwd=root)
        print(f"A full `lake build`: {time.perf_counter() - began:.1f} s")
        print(f"The first audit: {await timed(in_python, ''):.1f} s")
        print("| interface | audit | `lake build` | the same audit again |\n|---|---|---|---|")
        await compare("Python", in_python)
    try:
        async with site.stdio() as client:
            await compare("MCP", lambda: call(client, "lean_audit"))
            await compare("`lean-mcp audit`", from_a_shell)
        async with site.http() as web, remote(web.url, web.token) as client:
            await compare("HTTP", lambda: call(client, "lean_audit"))
    finally:
        await site.command("stop")
        shutil.rmtree(copies)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench_audit", description=__doc__)
    parser.add_argument("project", type=Path, help="a Lake project with no relative dependency")
    parser.add_argument("file", metavar="FILE", help="a path in the project")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")
        shutil.copytree(args.project, root, ignore=shutil.ignore_patterns(".git", "build"))
        who = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org"]
        for command in (["init"], ["add", "."], ["commit", "-m", "Base"]):
            subprocess.run(["git", *who, *command], cwd=root, check=True, capture_output=True)
        anyio.run(measure, root, args.file, args.rounds)


if __name__ == "__main__":
    main()
