"""`lean-mcp stop`: end this project's background processes, and all of its Lean and Lake.

Stdio servers keep running, since their clients own them, and start another when it is next needed.
"""

import argparse
import json
import time

from lean_mcp.project.root import find_root
from lean_mcp.server.daemon import address
from lean_mcp.server.daemon.attach import dismiss
from lean_mcp.server.daemon.messages import Stop
from lean_mcp.settings import Settings
from lean_mcp.system import process_folders

_WAIT_SECONDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(settings: Settings, args: argparse.Namespace) -> int:
    root = find_root(settings)
    pids = list(process_folders.running(settings.cache_dir, root))

    def wait() -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline and {*pids} & {
            *process_folders.running(settings.cache_dir, root)
        }:
            time.sleep(0.01)

    leaving = [dismiss(path, Stop()) for path in address.all_of(settings, root)]
    if any(leaving):
        wait()
    process_folders.stop(settings.cache_dir, root, pids)
    wait()
    if args.json:
        print(json.dumps({"project": str(root), "stopped": pids}))
    else:
        print(f"Stopped {len(pids)} process{'' if len(pids) == 1 else 'es'} of {root}")
    return 0
