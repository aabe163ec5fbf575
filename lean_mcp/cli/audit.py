"""`lean-mcp audit [PATH]`: what `lean_audit` answers, from a shell or in CI."""

import argparse

from lean_mcp.cli.check import located
from lean_mcp.server.daemon.attach import run_command
from lean_mcp.server.daemon.messages import AuditCommand
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="PATH",
        nargs="?",
        help="audit only this file or folder, and what it depends on (default: the whole project)",
    )
    parser.add_argument(
        "--base",
        metavar="REV",
        default="HEAD",
        help="the git revision to compare with (default: HEAD)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(settings: Settings, args: argparse.Namespace) -> int:
    settings, path = located(settings, args.file)
    command = AuditCommand(path, args.base, args.json)
    return run_command(settings, command, {"CLEAN": 0, "FAIL": 1, "REVIEW": 3})
