"""`lean-mcp export`: verified results as training data. It exits with 1 if some were left out."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, get_args

import orjson

from lean_mcp import sets
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.loop import records
from lean_mcp.loop.rejudge import revisions
from lean_mcp.reports.traces import NotAccepted, require_accepted, traced_theorems
from lean_mcp.reports.training import Kind, training_rows
from lean_mcp.settings import Settings
from lean_mcp.system.files import atomic_write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if something could not be exported, and names each case."
    add = parser.add_argument
    add("runs", type=Path, nargs="+", metavar="RUN", help="an --out folder of `lean-mcp prove`")
    add(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="the file to write, which must not exist",
    )
    add(
        "--kind",
        action="append",
        choices=get_args(Kind),
        help="only rows of this kind; may be repeated",
    )
    add("--feedback", choices=("with", "without"), help="only rows with, or without, tool calls")
    add(
        "--one-per-problem",
        action="store_true",
        help="for each problem and kind, keep the shortest row with the fewest calls",
    )
    add(
        "--leandojo",
        action="store_true",
        help="write LeanDojo's traced_tactics instead; a RUN may then be a file of attempts",
    )


@contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    """It appears when it is finished, and never in the place of another."""

    def require_new() -> None:
        if os.path.lexists(path):
            raise LeanMcpError(f"Cannot write {path}: File exists.")

    require_new()
    try:
        with atomic_write(path) as file:
            yield file
            require_new()
    except OSError as error:
        raise LeanMcpError(f"Cannot write {path}: {error.strerror}.") from None


class _Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.complete = True

    def warn(self, message: str) -> None:
        self.complete = False
        print(f"lean-mcp: {message}", file=sys.stderr)


async def run(settings: Settings, args: argparse.Namespace) -> int:
    if args.leandojo and (args.kind or args.feedback or args.one_per_problem):
        raise LeanMcpError("--leandojo takes no --kind, --feedback or --one-per-problem.")
    runs, tally = list(dict.fromkeys(run.resolve() for run in args.runs)), _Tally()
    with _new_file(args.out) as out:
        judged = [run for run in runs if (run / records.FOLDER).is_dir()]
        revised = await revisions(settings, judged, tally.warn)
        if args.leandojo:
            async with Workspace.open(settings) as ws:
                out.write(b"[")
                async for theorem in _theorems(ws, runs, revised, tally):
                    out.write(
                        (b",\n" if tally.counts["theorems"] else b"\n") + orjson.dumps(theorem)
                    )
                    tally.counts["theorems"] += 1
                out.write(b"\n]\n")
        else:
            kinds = args.kind or get_args(Kind)
            feedback = [args.feedback == "with"] if args.feedback else [True, False]
            rows = training_rows(runs, revised, kinds, feedback, args.one_per_problem, tally.warn)
            for row in rows:
                out.write(orjson.dumps(row) + b"\n")
                tally.counts[row["kind"] + " with feedback" * row["tool_feedback"]] += 1
    summary = ", ".join(f"{count} {what}" for what, count in sorted(tally.counts.items()))
    print(f"{args.out}: {summary or 'nothing, as no verified result fits'}")
    return 0 if tally.complete else 1


async def _theorems(
    ws: Workspace, runs: list[Path], revised: records.Revisions, tally: _Tally
) -> AsyncIterator[dict[str, Any]]:
    await ws.engine.backend()
    for run in runs:
        judged = (run / records.FOLDER).is_dir()
        async for task in _solutions(run, revised, tally) if judged else sets.read(ws, run):
            if isinstance(task, sets.BadRow):
                tally.warn(str(task))
                continue
            try:
                if not judged:
                    await require_accepted(ws, task)
                for theorem in await traced_theorems(ws, task):
                    yield theorem
            except NotAccepted:
                tally.counts["attempts left out as not accepted"] += 1
            except LeanMcpError as error:
                tally.warn(f"{task.id}: {error}")


async def _solutions(
    run: Path, revised: records.Revisions, tally: _Tally
) -> AsyncIterator[sets.Task]:
    for record in records.read_run(run, revised):
        if record.solved and record.problem.folder is not None:
            tally.warn(f"{record.problem.id} is a folder, and only single files are traced")
        elif record.verdict and record.solved:
            yield sets.Task(record.problem.id, record.problem.statement, code=record.verdict.source)
