"""`lean-mcp search`: the `lean_search` tool from a shell. Exits with 1 when nothing is found."""

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, get_args

from lean_mcp.api.search import DEFAULT_LIMIT, Kind
from lean_mcp.server.daemon.attach import run_command
from lean_mcp.settings import Settings

if TYPE_CHECKING:
    from lean_mcp.api.workspace import Workspace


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
    return run_command(settings, args)


async def answer(ws: "Workspace", args: argparse.Namespace) -> tuple[str, int]:
    """Runs in the background process."""
    from lean_mcp.api.search import search
    from lean_mcp.server.tools.lean_search import results_text

    results = await search(
        ws, args.query, args.kind, path=args.path, line=args.line, limit=args.limit
    )
    fields = {"status": "FOUND" if results.hits else "NONE", **asdict(results)}
    text = json.dumps(fields, ensure_ascii=False) if args.json else results_text(results)
    return text, 0 if results.hits else 1
