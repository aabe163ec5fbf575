"""`lean-mcp verify`: judges two files. It exits with 0 only for ACCEPTED and DISPROVED."""

import argparse
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lean_mcp.errors import LeanMcpError
from lean_mcp.server.daemon.attach import run_command
from lean_mcp.settings import Settings

if TYPE_CHECKING:
    from lean_mcp.api.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits with 0 for ACCEPTED and DISPROVED, and with 2 if the problem is invalid "
        "or no verdict could be given."
    )
    parser.add_argument(
        "problem", type=Path, metavar="PROBLEM.lean", help="the statement, with sorry"
    )
    parser.add_argument("submission", type=Path, metavar="SUBMISSION.lean", help="the solved file")
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help="ask only for this theorem; may be repeated",
    )
    parser.add_argument("--json", action="store_true", help="print the receipt")


def run(settings: Settings, args: argparse.Namespace) -> int:
    args.problem, args.submission = args.problem.absolute(), args.submission.absolute()
    return run_command(settings, args)


async def answer(ws: "Workspace", args: argparse.Namespace) -> tuple[str, int]:
    """Runs in the background process."""
    from lean_mcp.problems.statements import warm_judge
    from lean_mcp.problems.submit import pair, submit
    from lean_mcp.server.replies.verdict_text import verdict_text

    statement, code = ws.read(Path(args.problem)), ws.read(Path(args.submission))
    project = ws.project
    context = None
    # A problem in the project gets its library's options. The operator may name any other file.
    with suppress(LeanMcpError):
        context = project.display(project.resolve(args.problem, write=True))
    submission = await pair(ws, statement, code, targets=args.target, context=context)
    ws.tasks.start(warm_judge, ws, submission.locked)
    receipt = await submit(ws, submission)
    if args.json:
        text = json.dumps(receipt.as_json(), ensure_ascii=False, indent=2)
    else:
        text = verdict_text(receipt.verdict)
    return text, 0 if receipt.verdict.status.solved else 1
