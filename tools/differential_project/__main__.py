"""Edits generated Lake projects at random, and compares the answers with those of `lake build`.

python -m tools.differential_project --edits 1000 --seed 1

Each project gets about 100 edits, and the next project has the next seed. The exit status is 1
if there was a disagreement. Its project is kept, in the server's copy and in Lake's.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import anyio

from lean_mcp.api.workspace import to_stderr
from lean_mcp.config import load_settings
from lean_mcp.project.find_toolchain import find_toolchain
from tools.differential_project.trial import Trial

_EDITS_PER_PROJECT = 100


def parse_arguments(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tools.differential_project", description=__doc__
    )
    add = parser.add_argument
    add("--edits", type=int, default=1000)
    add("--seed", type=int, default=0)
    add("--modules", type=int, choices=range(2, 9), help="at most so many in a project")
    add("--files-only", action="store_true", help="compare neither project status nor axioms")
    return parser.parse_args(argv)


async def main(args: argparse.Namespace) -> int:
    settings = load_settings(argparse.Namespace(), os.environ)
    toolchain = await find_toolchain(None, settings.cache_dir, to_stderr)
    counts = Counter({"edits": 0, "disagreements": 0})
    seeds = count(args.seed)
    while (left := args.edits - counts["edits"]) > 0:
        seed, folder = next(seeds), Path(tempfile.mkdtemp(prefix="differential-")).resolve()
        trial = Trial(
            folder, seed, settings, toolchain, size=args.modules, files_only=args.files_only
        )
        if problem := await trial.run(min(left, _EDITS_PER_PROJECT)):
            counts["disagreements"] += 1
            print(*trial.history, f"DISAGREEMENT with seed {seed}, at {problem}", sep="\n")
            print(f"Both copies are in {folder}")
        else:
            shutil.rmtree(folder)
        counts.update(trial.counts)
        print(f"seed {seed}:", ", ".join(f"{n} {what}" for what, n in counts.items()), flush=True)
    return 1 if counts["disagreements"] else 0


if __name__ == "__main__":
    sys.exit(anyio.run(main, parse_arguments()))
