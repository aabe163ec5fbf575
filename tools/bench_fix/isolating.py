"""Isolates the failures of real attempts, and counts the skeletons that then compile.

    python -m tools.bench_fix isolate PROJECT STATEMENTS ATTEMPTS [--sample 60] [--rows odd]

STATEMENTS is miniF2F as JSON lines. ATTEMPTS has a folder for each row, by its number, with raw
completions as `MODEL/N.txt`. One attempt is drawn for each row. It is left out if its statement
does not compile in the project, if it passes, or if it does not parse. The rival cuts the proof at
its first failure.
"""

import argparse
import json
import random
import statistics
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import anyio

from lean_mcp.api.compile import plain_report
from lean_mcp.api.fixes.failures import find_failures
from lean_mcp.api.fixes.fixing import revised
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import Source
from lean_mcp.errors import Unfinished
from lean_mcp.sets import skim
from lean_mcp.sets.attempts import extract_code, whole_file, with_sorry
from lean_mcp.settings import Settings
from tools.bench_fix.proof_files import HEADER, with_new_sums, without_header


@dataclass(frozen=True)
class Skeleton:
    compiles: bool
    gaps: int = 0
    lines: int = 0
    kept: int = 0
    before_failure: int = 0
    seconds: float = 0


def code_lines(text: str, start: int, stop: int | None = None) -> Counter[str]:
    """The lines with code, without their comments."""
    lines = skim.masked(text)[start:stop].split("\n")[1 : None if stop is None else -1]
    return Counter(filter(None, map(str.strip, lines)))


async def isolated(ws: Workspace, statement: str, file: Path, out: Path | None) -> Skeleton | str:
    """The result, or why the attempt is left out."""
    if (await plain_report(ws, Source(statement, document="statement"))).status != "SORRY":
        return "statement"
    text = with_new_sums(whole_file(statement, extract_code(file.read_text("utf-8"), statement)))
    start = statement.rindex(":=")
    if not text.startswith(statement[:start]):
        return "restated"
    began = time.perf_counter()
    try:
        revision, _ = await revised(ws, Source(text, document="attempt"), None, "isolate")
    except Unfinished:
        return Skeleton(compiles=False)
    seconds, new = time.perf_counter() - began, revision.source
    report = await plain_report(ws, new)
    if out:
        (out / f"{'-'.join(file.parts[-3:])}.lean").write_text(new.text, "utf-8")
    if any(f.kind == "syntax" for f in await find_failures(ws, new, report.diagnostics)):
        return "unparsed"
    if report.status != "FAIL" and not revision.rounds:
        return "passing"
    old = code_lines(text, start)
    first = min((rewrites[0].start for rewrites in revision.rounds), default=start)
    return Skeleton(
        report.status in ("PASS", "SORRY"),
        len(report.holes),
        old.total(),
        (old & code_lines(new.text, start)).total(),
        code_lines(text, start, first).total(),
        seconds,
    )


def summary(results: list[Skeleton]) -> str:
    done = [result for result in results if result.compiles and result.lines]
    return (
        f"{sum(result.compiles for result in results)} of {len(results)} skeletons compile. "
        f"Gaps: median {statistics.median(result.gaps for result in done):g}, "
        f"mean {statistics.mean(result.gaps for result in done):.1f}. "
        f"On average {statistics.mean(r.kept / r.lines for r in done):.0%} of the lines stay, "
        f"and {statistics.mean(r.before_failure / r.lines for r in done):.0%} with the rival. "
        f"{sum(not result.kept for result in done)} keep no line. "
        f"Median time {statistics.median(result.seconds for result in done):.1f} s."
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("project", "statements", "attempts"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--sample", type=int, default=60)
    parser.add_argument("--rows", choices=("even", "odd"), default="odd")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--step-seconds", type=float, default=15, help="the limit for one step")
    parser.add_argument("--out", type=Path, help="a folder for the skeletons")
    given = parser.parse_args()
    rows = [json.loads(line) for line in given.statements.read_text("utf-8").splitlines()]
    chance = random.Random(given.seed)
    numbers = list(range(given.rows == "odd", len(rows), 2))
    results: list[Skeleton] = []
    left_out: Counter[str] = Counter()
    settings = Settings(project=given.project, tactic_timeout=given.step_seconds / 6)
    async with Workspace.open(settings) as ws:
        # A second pass draws another attempt for each row.
        for number in chance.sample(numbers, len(numbers)) + chance.sample(numbers, len(numbers)):
            files = sorted((given.attempts / str(number)).glob("*/*.txt"))
            if not files or len(results) == given.sample:
                continue
            statement = without_header(rows[number]["formal_statement"])
            statement = with_sorry(HEADER + with_new_sums(statement))
            result = await isolated(ws, statement, file := chance.choice(files), given.out)
            if isinstance(result, str):
                left_out[result] += 1
            else:
                results.append(result)
                print(file.relative_to(given.attempts), result, flush=True)
    print(f"Left out: {dict(left_out)}\n{summary(results)}")


if __name__ == "__main__":
    anyio.run(main)
