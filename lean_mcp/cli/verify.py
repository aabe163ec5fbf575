"""`lean-mcp verify`: judges two files. It exits with 0 only for ACCEPTED and DISPROVED."""

import argparse
import json
from contextlib import suppress
from pathlib import Path

from lean_mcp.api.locking import warm_judge
from lean_mcp.api.submit import pair, submit
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.problems import verdict_text
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", type=Path, metavar="PROBLEM.lean")
    parser.add_argument("submission", type=Path, metavar="SUBMISSION.lean")
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help="ask only for this theorem; may be repeated",
    )
    parser.add_argument("--json", action="store_true", help="print the receipt")


async def run(settings: Settings, args: argparse.Namespace) -> int:
    async with Workspace.open(settings) as ws:
        statement, code = ws.read(args.problem), ws.read(args.submission)
        project = await ws.project()
        context = None
        # A problem in the project gets its library's options. The operator may name any other file.
        with suppress(LeanMcpError):
            context = project.display(project.resolve(str(args.problem.absolute()), write=True))
        submission = await pair(ws, statement, code, targets=args.target, context=context)
        ws.tasks.start_soon(warm_judge, ws, submission.locked.problem)
        receipt = await submit(ws, submission)
    if args.json:
        print(json.dumps(receipt.as_json(), ensure_ascii=False, indent=2))
    else:
        print(verdict_text(receipt.verdict))
    return 0 if receipt.verdict.status.solved else 1
