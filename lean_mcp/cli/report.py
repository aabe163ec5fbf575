"""`lean-mcp report`: writes one HTML page on runs of `prove`, or on this project's problems."""

import argparse
import sys
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="*",
        type=Path,
        metavar="RUN",
        help="an --out folder of `lean-mcp prove`; with none, the problems of this project",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("report.html"),
        metavar="FILE",
        help="the page to write (default: report.html)",
    )


async def run(settings: Settings, args: argparse.Namespace) -> int:
    from lean_mcp.api.workspace import Workspace
    from lean_mcp.loop.rejudge import revisions
    from lean_mcp.project.root import find_root
    from lean_mcp.reports.page import page
    from lean_mcp.reports.page_data import read_project, read_runs
    from lean_mcp.reports.rendering import write_page
    from lean_mcp.store.identity import has_store

    def warn(message: str) -> None:
        print(f"lean-mcp: {message}", file=sys.stderr)

    if args.runs:
        runs = read_runs(args.runs, await revisions(settings, args.runs, warn))
    elif has_store(settings.data_dir, root := find_root(settings)):
        async with Workspace.open(settings) as ws:
            runs = [await read_project(ws)]
    else:
        raise LeanMcpError(
            f"No problem has been opened in {root}. For a run of `prove`, name its folder."
        )
    write_page(args.out, page(runs))
    print(args.out)
    return 0
