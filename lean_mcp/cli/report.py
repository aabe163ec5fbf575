"""`lean-mcp report`: writes one HTML page on runs of `prove`, or on this project's problems."""

import argparse
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings

_TITLE = b"<title>lean-mcp report</title>"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="*",
        type=Path,
        metavar="RUN",
        help="an --out folder of `lean-mcp prove`; with none, the problems of this project",
    )
    parser.add_argument(
        "--out", type=Path, default=Path("report.html"), metavar="FILE", help="default: report.html"
    )


def run(settings: Settings, args: argparse.Namespace) -> int:
    from lean_mcp.loop.report import page
    from lean_mcp.loop.report_data import read_project, read_runs
    from lean_mcp.problems.store import store_path
    from lean_mcp.project.root import find_root

    if args.runs:
        runs = read_runs(args.runs)
    else:
        root = find_root(settings)
        if not (store := store_path(settings.data_dir, root)).is_file():
            raise LeanMcpError(
                f"No problem has been opened in {root}. For a run of `prove`, name its folder."
            )
        runs = [read_project(root.name, store)]
    try:
        if args.out.is_file() and (old := args.out.read_bytes()) and _TITLE not in old:
            raise LeanMcpError(f"{args.out} exists and is no report. Choose another with --out.")
        args.out.write_text(page(runs), encoding="utf-8", errors="replace")
    except OSError as error:
        raise LeanMcpError(f"Cannot write {args.out}: {error.strerror}.") from None
    print(args.out)
    return 0
