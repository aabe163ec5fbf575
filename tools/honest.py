"""Checks that the judge refuses no honest proof, on theorems of the toolchain's own library.

    python -m tools.honest --files 50 --per-file 22 --seed 1

Each theorem becomes a problem: its file up to the theorem, with the proof blanked. The original
must be ACCEPTED. With a hypothesis `False` added, it must be REJECTED for its statement.
"""

import argparse
import random
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import anyio

from lean_mcp.api.outline import declarations
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Declaration
from lean_mcp.engine.source import Source
from lean_mcp.problems import statements
from lean_mcp.problems.submission import Submission
from lean_mcp.problems.submit import examine
from lean_mcp.server.replies.verdict_text import verdict_text
from lean_mcp.settings import Settings
from safeverify.problem import InvalidProblem
from safeverify.verdict import Rule, Status

# Only to find where a first binder can go. Lean's parser has said where the theorem is.
_KEYWORD_AND_NAME = re.compile(r"theorem\s+(?:«[^»]*»|\.\{[^}]*\}|[^\s:({\[⦃])+")


@dataclass(frozen=True)
class Task:
    name: str
    problem: str
    honest: str
    cheat: str


def tasks_in(text: str, found: list[Declaration]) -> Iterator[Task]:
    data = text.encode()
    for theorem in found:
        before, head = data[: theorem.head].decode(), data[theorem.head : theorem.body].decode()
        if start := _KEYWORD_AND_NAME.match(head):
            weakened = f"{start[0]} (cheat : False) {head[start.end() :]}"
            yield Task(
                theorem.name,
                problem=f"{before}{head} := by sorry\n",
                honest=data[: theorem.end].decode(),
                cheat=f"{before}{weakened} := False.elim cheat\n",
            )


async def outcomes(ws: Workspace, task: Task) -> tuple[list[str], str]:
    """The words to tally, and what to show if something is wrong."""
    try:
        locked = await statements.lock(ws, task.problem)
    except InvalidProblem as invalid:
        return ["no problem: Lean refuses the blanked text"], invalid.args[0]
    honest = await examine(ws, Submission(locked, task.honest))
    cheat = await examine(ws, Submission(locked, task.cheat))
    if honest.status is not Status.ACCEPTED:
        return ["WRONG: honest proof refused"], verdict_text(honest)
    if all(violation.rule is not Rule.STATEMENT for violation in cheat.violations):
        return ["WRONG: added False not noticed"], verdict_text(cheat)
    return ["honest proofs accepted", "added False rejected"], ""


async def run(ws: Workspace, *, files: int, per_file: int, lines: int, seed: int) -> Counter[str]:
    library = ws.project.toolchain.source_dirs[0]
    paths = sorted(path for root in ("Init", "Std") for path in (library / root).rglob("*.lean"))
    random.Random(seed).shuffle(paths)
    tally: Counter[str] = Counter()
    for path in paths:
        text = "".join(path.read_text(encoding="utf-8").splitlines(keepends=True)[:lines])
        if tally["files"] == files or text.count("theorem ") <= per_file:
            continue
        # The cut may have gone through the last declaration.
        found = (await declarations(ws, Source(text, document="honest")))[:-1]
        tasks = list(tasks_in(text, found))[:per_file]
        tally["files"] += bool(tasks)
        for task in tasks:
            words, complaint = await outcomes(ws, task)
            tally.update(words)
            if complaint:
                print(f"{path.relative_to(library)} {task.name}: {words[0]}\n{complaint[:600]}")
        print(f"{path.relative_to(library)}: {len(tasks)} theorems", flush=True)
    return tally


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=50)
    parser.add_argument("--per-file", type=int, default=22, help="the first so many theorems")
    parser.add_argument("--lines", type=int, default=250, help="how far into a file to look")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as data:
        async with Workspace.open(Settings(project=Path(project), data_dir=Path(data))) as ws:
            tally = await run(ws, **vars(args))
    for words, count in sorted(tally.items()):
        print(f"{count:6} {words}")
    print(f"{time.monotonic() - start:6.0f} seconds")
    return int(any(words.startswith("WRONG") for words in tally))


if __name__ == "__main__":
    sys.exit(anyio.run(main))
