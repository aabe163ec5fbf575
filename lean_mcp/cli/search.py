"""`lean-mcp search`: the `lean_search` tool from a shell. Exits with 1 when nothing is found."""

import argparse
import json
from dataclasses import asdict
from typing import get_args

from lean_mcp.api.search import DEFAULT_LIMIT, Kind, search
from lean_mcp.api.workspace import Workspace
from lean_mcp.server.search import results_text
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument("--kind", choices=get_args(Kind), default="auto")
    parser.add_argument("--path", metavar="FILE", help="search the names that this file sees")
    parser.add_argument("--limit", type=int, default=DEFAULT_LIMIT, metavar="N")
    parser.add_argument("--json", action="store_true", help="print JSON")


async def run(settings: Settings, args: argparse.Namespace) -> int:
    async with Workspace.open(settings) as ws:
        results = await search(ws, args.query, args.kind, path=args.path, limit=args.limit)
    if args.json:
        status = "FOUND" if results.hits else "NONE"
        print(json.dumps({"status": status, **asdict(results)}, ensure_ascii=False))
    else:
        print(results_text(results))
    return 0 if results.hits else 1
