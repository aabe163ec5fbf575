"""`lean-mcp check [PATH]`: what `lean_compile` answers, from a shell."""

import argparse
import os
from pathlib import Path

from lean_mcp.server.daemon.attach import run_command
from lean_mcp.server.daemon.messages import CheckCommand
from lean_mcp.server.reply import ReplyStatus
from lean_mcp.settings import Settings

CODES: dict[ReplyStatus, int] = {"PASS": 0, "SORRY": 1, "FAIL": 1, "TIMEOUT": 1}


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


def located(settings: Settings, path: str | None) -> tuple[Settings, str]:
    """The settings for a path from the command line, and that path as the server takes it."""
    file = Path(path or ".").absolute()
    if not (path and os.path.exists(file)):  # noqa: PTH110 (Path.exists raises for a long name)
        return settings, path or "."
    # The file's own project, or its folder if it has none.
    folder = file.resolve() if file.is_dir() else file.resolve().parent
    return settings.model_copy(update={"project": settings.project or folder}), str(file)


def run(settings: Settings, args: argparse.Namespace) -> int:
    settings, path = located(settings, args.file)
    return run_command(settings, CheckCommand(path, args.profile, args.json), CODES)
