"""`lean-mcp stop`: end the Lean and Lake processes that any lean-mcp started for this project.

Servers keep running, since their clients own them, and start Lean again when it is next needed.
"""

import argparse
import json

import anyio

from lean_mcp.project import records
from lean_mcp.project.root import find_root
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


async def run(settings: Settings, args: argparse.Namespace) -> int:
    root = find_root(settings)
    pids = records.stop(settings.cache_dir, root)
    with anyio.move_on_after(5):
        while set(pids) & set(records.running(settings.cache_dir, root)):
            await anyio.sleep(0.01)
    if args.json:
        print(json.dumps({"project": str(root), "stopped": pids}))
    else:
        print(f"Stopped {len(pids)} process{'' if len(pids) == 1 else 'es'} of {root}")
    return 0
