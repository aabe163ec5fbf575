"""`lean-mcp fix PATH`: what `lean_fix` does, from a shell, and also for a folder."""

import argparse

from lean_mcp.cli.check import CODES, located
from lean_mcp.server.daemon.attach import run_command
from lean_mcp.server.daemon.messages import FixCommand
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="PATH",
        help="a Lean file or a folder, relative to the working directory or else the project",
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--mode",
        choices=("mend", "isolate", "tidy"),
        default="mend",
        help="repair failing steps (the default), make each a sorry, or shorten proofs",
    )
    what.add_argument(
        "--undo", action="store_true", help="take back the last write that changed PATH"
    )
    parser.add_argument("--declaration", metavar="NAME", help="change only this one, in a file")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(settings: Settings, args: argparse.Namespace) -> int:
    settings, path = located(settings, args.file)
    command = FixCommand(path, args.declaration, args.mode, args.undo, args.json)
    return run_command(settings, command, {**CODES, "NONE": 0})
