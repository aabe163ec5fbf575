"""`lean-mcp batch`. It exits with 0 if every row was judged, whatever the verdicts."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from lean_mcp.settings import Settings


def _positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 if no row is INVALID or FAULT, whatever the other verdicts."
    add = parser.add_argument
    add("input", type=Path, metavar="IN", help="rows of {id, statement, code}, or a problem set")
    add("--out", type=Path, required=True, help="the results, as JSON lines; a run resumes from it")
    add(
        "--k",
        type=lambda text: [_positive(k) for k in text.split(",")],
        default=[],
        metavar="K,K",
        help="the k of pass@k (default: powers of two, and the most attempts at one problem)",
    )
    where = parser.add_mutually_exclusive_group().add_argument
    where("--jobs", type=_positive, metavar="N", help="rows to judge at once (default: one a core)")
    where("--ray", metavar="ADDRESS", help="judge on this Ray cluster")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="draw a progress bar (default: on a terminal)",
    )
    add("--json", action="store_true", help="print the summary as JSON")


async def run(settings: Settings, args: argparse.Namespace) -> int:
    from lean_mcp.batch.from_file import run_batch

    summary = await run_batch(
        settings,
        args.input,
        args.out,
        jobs=args.jobs,
        ks=args.k,
        ray=args.ray,
        progress=args.progress,
    )
    print(json.dumps(asdict(summary), indent=2) if args.json else summary.text())
    return 0 if summary.judged == summary.rows else 1
