"""Times a folder as a problem through each interface: a lock, a submit after an edit, and another.

It works on a copy of a project that has sorries, or on one that it generates. The edit adds a
theorem to the first file that has an open target.
"""

import argparse
import itertools
import os
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import anyio
from mcp import Client

from lean_mcp import AsyncLean
from lean_mcp.problems.audit.private_copy import audit_folder
from lean_mcp.project.toolchain import DEFAULT_VERSION
from lean_mcp.server.replies.folder_text import folder_reply, opened_folder_reply
from tools.soak.site import Site, call, family, remote

Ask = Callable[[str], Awaitable[str]]
"""From a problem's name to the reply."""

_IN_A_FILE = 100
_numbers = itertools.count()


def generate(root: Path, targets: int) -> None:
    (root / "Lib").mkdir(parents=True)
    (root / "lakefile.toml").write_text('name = "lib"\n[[lean_lib]]\nname = "Lib"\n')
    (root / "lean-toolchain").write_text(f"leanprover/lean4:v{DEFAULT_VERSION}\n")
    for first in range(0, targets, _IN_A_FILE):
        claims = (
            f"def spec{n} : Prop := ∀ a : Nat, a ≤ a + {n}\ntheorem prove{n} : spec{n} := sorry\n"
            for n in range(first, min(first + _IN_A_FILE, targets))
        )
        (root / "Lib" / f"F{first}.lean").write_text("".join(claims), encoding="utf-8")


def _cpu() -> float:
    return sum(sum(process.cpu_times()[:4]) for process in family(os.getpid()))


async def timed(ask: Ask, name: str) -> tuple[float, float, str]:
    """The seconds, those of CPU in all processes, and the first file with an open target."""
    began, used = time.perf_counter(), _cpu()
    reply = await ask(name)
    if not (found := re.match(r".* proved\nopen in (.*?\.lean):", reply)):
        raise SystemExit(f"A wrong answer: {reply}")
    return time.perf_counter() - began, _cpu() - used, found[1]


def cell(*samples: tuple[float, float, str]) -> str:
    seconds, cpu, _ = zip(*samples, strict=True)
    return f"{statistics.median(seconds):.2f} s, {statistics.median(cpu):.2f} s of CPU"


async def measure(root: Path, rounds: int) -> None:
    site = Site(root, share=False, watch=False)

    async def compare(label: str, lock: Ask, submit: Ask) -> None:
        locked, edited, again = await timed(lock, label), [], []
        for _ in range(rounds):
            with (root / locked[2]).open("a", encoding="utf-8") as file:
                file.write(f"\ntheorem benchmark{next(_numbers)} : 1 < 2 := by decide\n")
            edited.append(await timed(submit, label))
            again.append(await timed(submit, label))
        print(f"| {label} | {cell(locked)} | {cell(*edited)} | {cell(*again)} |", flush=True)

    async def through(label: str, client: Client) -> None:
        await compare(
            label,
            lambda name: call(client, "lean_problem", name=name, path="."),
            lambda name: call(client, "lean_submit", problem=name),
        )

    async def lock(lean: AsyncLean, name: str) -> str:
        return opened_folder_reply(await lean.open_folder(name, "."), []).text

    async def submit(lean: AsyncLean, name: str) -> str:
        return folder_reply(await lean.submit_folder(name)).text

    async with AsyncLean(root, data_dir=site.settings["data_dir"], watch=False) as lean:
        copies = audit_folder(lean.workspace)
        print(f"The first lock: {cell(await timed(partial(lock, lean), 'first'))}")
        print(
            "| interface | another lock | submit after an edit | submit again |\n|---|---|---|---|"
        )
        await compare("Python", partial(lock, lean), partial(submit, lean))
    try:
        async with site.stdio() as client:
            await through("MCP", client)
        async with site.http() as web, remote(web.url, web.token) as client:
            await through("HTTP", client)
    finally:
        shutil.rmtree(copies)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench_folder", description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--project", type=Path, help="one with no dependency by a relative path")
    source.add_argument("--targets", type=int, help="generate a project with this many")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve() / "project"
        if args.project:
            shutil.copytree(args.project, root, ignore=shutil.ignore_patterns(".git", "build"))
        else:
            generate(root, args.targets)
        anyio.run(measure, root, args.rounds)


if __name__ == "__main__":
    main()
