"""Measures automation beside single tactics, on the theorems of some files.

    python -m tools.bench_automation PROJECT FILE... --goals 100 --results results.jsonl

A theorem's goal is its first `sorry` if it has one, and else its statement. Each solver gets the
same seconds, in the file as it is up to that theorem. A goal counts as solved once the proof has
compiled in its place. Results that are in the results file are not measured again, and
the totals are of the goals that every solver in it has had.
"""

import argparse
import json
import random
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import zip_longest
from pathlib import Path

import anyio

from lean_mcp.api.automation.proof_search import automate
from lean_mcp.api.outline import declarations
from lean_mcp.api.states import Goal
from lean_mcp.api.try_tactics import attempt_tactic
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Check, Declaration
from lean_mcp.engine.operations.searching import PrepareLibrarySearch
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.index.indexer import Indexer
from lean_mcp.settings import Settings

_LIST = (
    "rfl, trivial, omega, norm_num, simp_all, ring1, linarith, positivity, grind, tauto, "
    "nlinarith, field_simp; ring1, field_simp, gcongr, aesop, exact?"
)
_RIVALS = {name: [name] for name in ("try?", "grind", "aesop", "hint")} | {
    "list": _LIST.split(", ")
}


@dataclass(frozen=True)
class Outcome:
    goal: str
    solver: str
    proof: str
    """Empty if there is none."""
    seconds: float
    available: bool = True


def _posed(data: bytes, theorem: Declaration) -> str:
    """The text through the theorem, which ends in the `sorry` to fill."""
    body = data[theorem.body : theorem.end].decode()
    start, found, _ = body.partition("sorry")
    return data[: theorem.body].decode() + (start + found if found else " := by\n  sorry")


def _sample(found: dict[Path, list[Declaration]], count: int, seed: int) -> Iterator[Declaration]:
    """From each file in turn, so that no long file of similar lemmas fills the sample."""
    rng = random.Random(seed)
    shuffled = [rng.sample(theorems, len(theorems)) for theorems in found.values()]
    turns = (theorem for turn in zip_longest(*shuffled) for theorem in turn if theorem)
    return (theorem for theorem, _ in zip(turns, range(count), strict=False))


async def _solve(ws: Workspace, source: Source, solver: str, seconds: float) -> tuple[str, bool]:
    """The proof, and whether the imports have the solver."""
    line = source.text.count("\n") + 1
    goal = Goal(source, line, len(source.text.rpartition("\n")[2]) - len("sorry") + 1)
    if solver == "ours":
        solved = (await automate(ws, source, goal, seconds)).solved
        return solved.paste if solved else "", True
    deadline, parsed = anyio.current_time() + seconds, False
    for tactic in _RIVALS[solver]:
        if (left := deadline - anyio.current_time()) > 0:
            attempt = await attempt_tactic(ws, source, goal, tactic, left)
            parsed |= attempt.parsed
            if attempt.outcome == "solved":
                return attempt.paste, True
    return "", parsed


async def _measure(ws: Workspace, args: argparse.Namespace, done: set[tuple[str, str]]) -> None:
    texts = {file: ws.source(str(file.resolve())) for file in args.files}
    found = {}
    for file, source in texts.items():
        data = source.text.encode()
        listed = await declarations(ws, source)
        found[file] = [d for d in listed if data.startswith((b"theorem", b"lemma"), d.head)]
    chosen = {id(theorem) for theorem in _sample(found, args.goals, args.seed)}
    for file, source in texts.items():
        for theorem in (theorem for theorem in found[file] if id(theorem) in chosen):
            name = f"{file.name} {theorem.name}"
            solvers = [solver for solver in args.solvers if (name, solver) not in done]
            if not solvers or args.only not in name:
                continue
            posed = Source(_posed(source.text.encode(), theorem), source.path, "bench")
            commands = (await ws.engine.call(Check(), posed)).commands
            if not commands or commands[-1].failed:
                continue
            if {"try?", "hint", "list", "ours"} & {*solvers}:
                await ws.engine.call(PrepareLibrarySearch(), posed)
            for solver in solvers:
                began = anyio.current_time()
                try:
                    proof, available = await _solve(ws, posed, solver, args.seconds)
                except LeanMcpError as error:
                    print(f"{name}: {error}", file=sys.stderr)
                    proof, available = "", True
                outcome = Outcome(name, solver, proof, anyio.current_time() - began, available)
                with args.results.open("a", encoding="utf-8") as results:
                    print(json.dumps(asdict(outcome), ensure_ascii=False), file=results)


def _read(results: Path) -> list[Outcome]:
    lines = results.read_text("utf-8").splitlines() if results.exists() else []
    return [Outcome(**json.loads(line)) for line in lines]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--goals", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--solvers", nargs="+", default=["ours", *_RIVALS])
    parser.add_argument("--only", default="", help="a part of the names to keep of the sample")
    parser.add_argument("--results", type=Path, required=True)
    args = parser.parse_args()
    settings = Settings(project=args.project.resolve(), search_toolchain=("Init", "Std"))
    async with Workspace.open(settings) as ws:
        if "ours" in args.solvers:
            await Indexer(ws.project, await ws.engine.backend(), ws.tasks).update()
            await (await ws.searchers.local()).prepare()
        await _measure(ws, args, {(o.goal, o.solver) for o in _read(args.results)})
    by_solver = defaultdict(list)
    results = _read(args.results)
    counts = Counter(outcome.goal for outcome in results)
    for outcome in results:
        if counts[outcome.goal] == max(counts.values()):
            by_solver[outcome.solver].append(outcome)
    for solver, outcomes in by_solver.items():
        times = [outcome.seconds for outcome in outcomes if outcome.proof]
        median = f", median {statistics.median(times):.2f} s" if times else ""
        lacking = sum(not outcome.available for outcome in outcomes)
        note = f" (not imported for {lacking})" if lacking else ""
        print(f"{solver:6} {len(times)} of {len(outcomes)}{median}{note}")


if __name__ == "__main__":
    anyio.run(main)
