"""`lean-mcp check FILE`: what `lean_compile` answers, from a shell."""

import argparse
import json
import os
from dataclasses import asdict, replace
from pathlib import Path

from lean_mcp.api.compile import compile_file
from lean_mcp.api.workspace import Workspace
from lean_mcp.server.reports import report_text
from lean_mcp.settings import Settings

_ROOM = 64 << 20  # A shell has no use for the limit on an agent's replies.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="relative to the working directory, else to the project")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--profile", action="store_true", help="list what is slowest")


async def run(settings: Settings, args: argparse.Namespace) -> int:
    path = args.file
    file = Path(path).absolute()
    if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        path = str(file)
        # The file's own project, or its folder if it has none.
        settings = settings.model_copy(
            update={"project": settings.project or file.resolve().parent}
        )
    async with Workspace.open(settings) as ws:
        report = await compile_file(ws, path, profile=args.profile)
    # Handles would name states of a process that has ended.
    report = replace(report, holes=[replace(hole, state=None) for hole in report.holes])
    print(
        json.dumps(asdict(report), ensure_ascii=False) if args.json else report_text(report, _ROOM)
    )
    return 0 if report.status == "PASS" else 1
