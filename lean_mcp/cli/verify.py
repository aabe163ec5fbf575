"""`lean-mcp verify`: judges files or folders. It exits with 0 only for ACCEPTED and DISPROVED."""

import argparse
from pathlib import Path

from lean_mcp.server.daemon.attach import run_command
from lean_mcp.server.daemon.messages import VerifyCommand
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits with 0 for ACCEPTED and DISPROVED, and with 2 if the problem is invalid "
        "or no verdict could be given."
    )
    parser.add_argument(
        "problem",
        type=Path,
        metavar="PROBLEM.lean",
        help="the statement, with sorry; or a folder of the project",
    )
    parser.add_argument(
        "submission",
        type=Path,
        metavar="SUBMISSION.lean",
        help="the solved file; for a folder, a solved copy of the project",
    )
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help="ask only for this theorem; may be repeated",
    )
    parser.add_argument("--json", action="store_true", help="print the receipt")


def run(settings: Settings, args: argparse.Namespace) -> int:
    problem, submission = str(args.problem.absolute()), str(args.submission.absolute())
    command = VerifyCommand(problem, submission, args.target, args.json)
    return run_command(
        settings, command, {"ACCEPTED": 0, "DISPROVED": 0, "NEEDS_REVIEW": 1, "REJECTED": 1}
    )
