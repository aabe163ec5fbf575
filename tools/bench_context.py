"""Asks for the context of every theorem of a built project, through MCP, HTTP and Python.

It prints the times, and how much of what the real proofs name is in the replies. Every second
module, in alphabetical order from the first, is for tuning, and the others are held out.
"""

import argparse
import os
import re
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import orjson
from mcp import Client

from lean_mcp import AsyncLean
from lean_mcp.server.replies.context_text import context_reply
from tools.soak.site import Site, call, family, remote

_DEFINES = re.compile(r"\b(def|abbrev|structure|inductive)\s+$")
_PROVES = re.compile(r"\b(theorem|lemma)\s+$")


@dataclass
class WrittenDeclaration:
    name: str
    path: str
    line: int
    theorem: bool
    uses: dict[str, "WrittenDeclaration"] = field(default_factory=dict)
    """The project's lemmas and definitions that its proof names."""


def theorems_of(root: Path) -> list[WrittenDeclaration]:
    """From the `.ilean` files, which the context does not read."""
    found: dict[str, WrittenDeclaration] = {}
    uses = []
    for file in sorted((root / ".lake/build/lib/lean").rglob("*.ilean")):
        module = orjson.loads(file.read_bytes())
        path = module["module"].replace(".", "/") + ".lean"
        rows = (root / path).read_text("utf-8").split("\n")
        for key, entry in module["references"].items():
            name = orjson.loads(key).get("c", {}).get("n", "")
            uses += [(name, rows, use) for use in entry["usages"] if len(use) > 4]
            if place := entry.get("definition"):
                before = rows[place[0]][: place[1]]
                if (theorem := bool(_PROVES.search(before))) or _DEFINES.search(before):
                    written = name.rpartition(".0.")[2]
                    found[name] = WrittenDeclaration(written, path, place[0] + 1, theorem)
    for name, rows, (line, column, _, _, user) in uses:
        if name in found and user in found and name != user:
            before = "\n".join([*rows[found[user].line - 1 : line], rows[line][:column]])
            if found[name].theorem or ":= by" in before:
                found[user].uses[name] = found[name]
    return [item for item in found.values() if item.theorem]


def report_recall(label: str, replies: list[tuple[WrittenDeclaration, str]]) -> None:
    counts = Counter[str]()
    for theorem, reply in replies:
        text, *left_out = re.split(r"\n\w+ left out: ", reply)
        names = set(re.split(r"[,\s]+", " ".join(left_out)))
        for used in theorem.uses.values():
            kind, place = "lemmas" if used.theorem else "definitions", f"-- {used.path}:{used.line}"
            start = re.escape(used.name if used.theorem else place)
            shown = bool(re.search(rf"\n{start}\s", text))
            counts.update({kind: 1, f"{kind} shown": shown})
            counts[f"{kind} shown or named"] += shown or used.name in names
    mean = statistics.mean(len(reply.encode()) for _, reply in replies)
    print(f"{label}, {len(replies)} theorems, {mean:.0f} bytes: {dict(sorted(counts.items()))}")


def processor_seconds() -> float:
    """Of the client, the server and Lean together."""
    return sum(sum(process.cpu_times()[:4]) for process in family(os.getpid()))


async def timed(
    label: str,
    theorems: list[WrittenDeclaration],
    ask: Callable[[WrittenDeclaration], Awaitable[str]],
) -> list[str]:
    replies, times, spent = [], list[float](), 0.0
    for theorem in theorems:
        if len(times) == 1:
            spent = processor_seconds()
        began = time.perf_counter()
        replies.append(await ask(theorem))
        times.append(1000 * (time.perf_counter() - began))
        if f"\n{theorem.name} " not in replies[-1] or replies[-1].count(f"\n{theorem.name} ") > 1:
            raise SystemExit(f"A wrong answer for {theorem.name}: {replies[-1]}")
    median, slow = statistics.median(times[1:]), statistics.quantiles(times[1:], n=10)[-1]
    each = 1000 * (processor_seconds() - spent) / len(times[1:])
    print(f"{label}: first {times[0]:.0f} ms, then {median:.0f} ms ({slow:.0f} ms)", end=", ")
    print(f"with a mean of {each:.0f} ms of processor time")
    return replies


async def measure(root: Path, data: str) -> None:
    theorems, site = theorems_of(root), Site(root, data_dir=data, share=False)

    def through(client: Client) -> Callable[[WrittenDeclaration], Awaitable[str]]:
        return lambda t: call(client, "lean_lookup", name=t.name, path=t.path, show="context")

    async with AsyncLean(root, data_dir=data) as lean:

        async def in_python(theorem: WrittenDeclaration) -> str:
            context = await lean.context(theorem.name, theorem.path)
            return context_reply(context).text if context else ""

        await timed("Python", theorems, in_python)
    async with site.http() as web, remote(web.url, web.token) as client:
        await timed("HTTP", theorems, through(client))
    async with site.stdio() as client:
        replies = list(zip(theorems, await timed("MCP", theorems, through(client)), strict=True))
    paths = sorted({theorem.path for theorem in theorems})
    for label, chosen in (("tuning", paths[::2]), ("held out", paths[1::2])):
        report_recall(label, [pair for pair in replies if pair[0].path in chosen])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench_context", description=__doc__)
    parser.add_argument("project", type=Path, help="a built Lake project")
    with tempfile.TemporaryDirectory() as data:
        anyio.run(measure, parser.parse_args().project.resolve(), data)


if __name__ == "__main__":
    main()
