"""Tidies proofs that compile, and compares their tokens and heartbeats before and after.

    python -m tools.bench_fix tidy PROJECT FOLDER [--sample 30] [--seed 1] [--seconds 30]

FOLDER has one theorem in each file, such as DeepSeek-Prover-V2's `minif2f-solutions/test`. Tokens
are those of Lean's parser after `:=`, so comments do not count. Both proofs are measured anew once
`tidy` has ended. The rival only takes out what one run shows to be dead or idle, as linters can.
"""

import argparse
import json
import random
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import anyio

from lean_mcp.api.compile import plain_report
from lean_mcp.api.fixes.cuts import cut_text
from lean_mcp.api.fixes.dead_steps import dead_steps
from lean_mcp.api.fixes.fixing import revised
from lean_mcp.api.fixes.proof_tree import ProofTree
from lean_mcp.api.fixes.rehearsal import Rehearsal, as_good
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import ListDeclarations
from lean_mcp.engine.source import Source
from lean_mcp.settings import Settings
from tools.bench_fix.proof_files import HEADER, with_new_sums, without_header

_CHECK_SECONDS = 60


@dataclass(frozen=True)
class TidyRow:
    """Each tuple has the figure before, and then after `tidy`."""

    tokens: tuple[int, int]
    heartbeats: tuple[int, int]
    rival_tokens: int
    seconds: float


def _tokens(tree: ProofTree) -> int:
    return len(tree.leaves) - 1


async def tidy_row(ws: Workspace, source: Source, seconds: float) -> TidyRow | None:
    """None if the proof does not compile."""
    if (await plain_report(ws, source, _CHECK_SECONDS)).status != "PASS":
        return None
    theorem = (await ws.engine.call(ListDeclarations(), source)).declarations[-1]
    began = time.perf_counter()
    tidied = (await revised(ws, source, None, "tidy", seconds))[0].source
    took = time.perf_counter() - began
    assert (await plain_report(ws, tidied, _CHECK_SECONDS)).status == "PASS"
    now = (await ws.engine.call(ListDeclarations(), tidied)).declarations[-1]
    rehearsal = Rehearsal(ws, tidied, now)
    old = await rehearsal.run(Rehearsal(ws, source, theorem).body, None)
    new = await rehearsal.run(rehearsal.body, None)
    assert old and new
    pruned = await rehearsal.run(cut_text(old.text, dead_steps(old)), None)
    rival = pruned if pruned and as_good(pruned.run, old.run) else old
    heartbeats = (old.run.heartbeats, new.run.heartbeats)
    return TidyRow((_tokens(old), _tokens(new)), heartbeats, _tokens(rival), took)


def summary(rows: list[TidyRow]) -> str:
    def saved(pairs: list[tuple[int, int]]) -> str:
        before, after = map(sum, zip(*pairs, strict=True))
        mean = statistics.mean(1 - new / old for old, new in pairs)
        return f"{before} → {after} ({1 - after / before:.1%} of all, {mean:.1%} on average)"

    seconds = statistics.median(row.seconds for row in rows)
    return "\n".join(
        [
            f"{len(rows)} proofs, in a median of {seconds:.1f} s",
            f"tokens: {saved([row.tokens for row in rows])}",
            f"dead and idle steps alone: {saved([(r.tokens[0], r.rival_tokens) for r in rows])}",
            f"heartbeats: {saved([row.heartbeats for row in rows])}",
            f"slower: {sum(row.heartbeats[1] > row.heartbeats[0] for row in rows)}",
        ]
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="that of `mending`, to skip the broken proofs")
    parser.add_argument("--sample", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()
    kinds = json.loads(arguments.cache.read_text("utf-8")) if arguments.cache else {}
    files = sorted(arguments.folder.glob("*.lean"))
    random.Random(arguments.seed).shuffle(files)
    rows: list[TidyRow] = []
    async with Workspace.open(Settings(project=arguments.project)) as ws:
        for file in (file for file in files if kinds.get(file.name, "passing") == "passing"):
            text = HEADER + with_new_sums(without_header(file.read_text(encoding="utf-8")))
            source = Source(text, document="tidying")
            if row := await tidy_row(ws, source, arguments.seconds):
                rows.append(row)
                print(file.stem, row, flush=True)
            if len(rows) == arguments.sample:
                break
    print(summary(rows))


if __name__ == "__main__":
    anyio.run(main)
