"""`lean-mcp check [PATH]`: what `lean_compile` answers, from a shell."""

import argparse
import os
from pathlib import Path

from lean_mcp.server.daemon.attach import run_command
from lean_mcp.server.daemon.messages import CheckCommand
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="PATH",
        nargs="?",
        help="a Lean file or a folder, relative to the working directory or else the project "
        "(default: the whole project)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--profile", action="store_true", help="list the slowest declarations and tactics"
    )


def run(settings: Settings, args: argparse.Namespace) -> int:
    file = Path(args.file or ".").absolute()
    if args.file and os.path.exists(file):  # noqa: PTH110 (Path.exists raises for a long name)
        args.file = str(file)
        # The file's own project, or its folder if it has none.
        folder = file.resolve() if file.is_dir() else file.resolve().parent
        settings = settings.model_copy(update={"project": settings.project or folder})
    command = CheckCommand(args.file or ".", args.profile, args.json)
    return run_command(settings, command, {"PASS": 0, "SORRY": 1, "FAIL": 1, "TIMEOUT": 1})
