"""`lean-mcp check FILE`: what `lean_compile` answers, from a shell."""

import argparse
import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lean_mcp.server.daemon.attach import run_command
from lean_mcp.settings import Settings

if TYPE_CHECKING:
    from lean_mcp.api.workspace import Workspace

_ROOM = 64 << 20  # A shell has no use for the limit on an agent's replies.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a Lean file, relative to the working directory or else the project",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--profile", action="store_true", help="list the slowest declarations and tactics"
    )


def run(settings: Settings, args: argparse.Namespace) -> int:
    file = Path(args.file).absolute()
    if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        args.file = str(file)
        # The file's own project, or its folder if it has none.
        settings = settings.model_copy(
            update={"project": settings.project or file.resolve().parent}
        )
    return run_command(settings, args)


async def answer(ws: "Workspace", args: argparse.Namespace) -> tuple[str, int]:
    """Runs in the background process."""
    from lean_mcp.api.compile import compile_file
    from lean_mcp.server.replies.report_text import report_text

    report = await compile_file(ws, args.file, profile=args.profile)
    # No command takes a handle.
    report = replace(report, holes=[replace(hole, state=None) for hole in report.holes])
    text = (
        json.dumps(asdict(report), ensure_ascii=False) if args.json else report_text(report, _ROOM)
    )
    return text, 0 if report.status == "PASS" else 1
