"""`lean-mcp search`: the `lean_search` tool from a shell. Exits with 1 when nothing is found."""

import argparse
from typing import get_args

from lean_mcp.search.kinds import DEFAULT_LIMIT, Kind
from lean_mcp.server.daemon.attach import run_command
from lean_mcp.server.daemon.messages import SearchCommand
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 if something is found."
    parser.add_argument(
        "query",
        metavar="QUERY",
        nargs="?",
        default="",
        help="what to find; leave it out to search by goal",
    )
    parser.add_argument(
        "--kind", choices=get_args(Kind), default="auto", help="how to search (default: auto)"
    )
    parser.add_argument("--path", metavar="FILE", help="the file that the hits are for")
    parser.add_argument("--line", type=int, metavar="N", help="the line of the goal in that file")
    parser.add_argument(
        "--limit",
        type=int,
        default=DEFAULT_LIMIT,
        metavar="N",
        help=f"most hits to show (default: {DEFAULT_LIMIT})",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(settings: Settings, args: argparse.Namespace) -> int:
    command = SearchCommand(args.query, args.kind, args.path, args.line, args.limit, args.json)
    return run_command(settings, command, {"FOUND": 0, "NONE": 1})
