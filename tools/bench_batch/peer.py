"""Compiles rows with a pool of lean-interact. It runs in the Python that has that package.

    peer.py PROJECT REPL WORKERS ROWS.jsonl incremental|plain TIMEOUT

`incremental` is the package's default, and reuses the commands that texts start with. `plain`
imports the header once in each REPL and reuses nothing else, as Kimina Lean Server does.
"""

import importlib
import json
import sys
from itertools import takewhile
from pathlib import Path
from typing import Any


def main(project: str, repl: str, workers: str, rows: str, mode: str, timeout: str) -> None:
    peer = importlib.import_module("lean_interact")
    config = peer.LeanREPLConfig(
        project=peer.LocalProject(directory=project, auto_build=False),
        local_repl_path=repl,
        build_repl=False,
        enable_incremental_optimization=mode == "incremental",
    )
    codes = [json.loads(line)["code"] for line in Path(rows).read_text("utf-8").splitlines()]
    header = "".join(takewhile(lambda line: line.startswith("import "), codes[0].splitlines(True)))
    with peer.LeanServerPool(config, num_workers=int(workers)) as pool:
        imported = pool.run(peer.Command(cmd=header)).env
        commands = [peer.Command(cmd=code.removeprefix(header), env=imported) for code in codes]
        replies = pool.run_batch(commands, timeout_per_cmd=float(timeout))
    print(json.dumps([None if isinstance(r, TimeoutError) else _valid(r) for r in replies]))


def _valid(reply: Any) -> bool:
    return hasattr(reply, "messages") and reply.lean_code_is_valid(allow_sorry=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
