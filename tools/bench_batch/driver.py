"""`python -m tools.bench_batch.driver ROWS`: what a batch costs apart from judging.

Every row gets the same result at once. What is left is the work of the one process that reads the
input and writes the output, which a cluster cannot share.
"""

import json
import random
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import anyio
import psutil

from lean_mcp.batch.from_file import run_batch
from lean_mcp.batch.runner import Runner
from lean_mcp.problems.rows import Result, Row
from lean_mcp.settings import Settings
from tools.bench_batch.workloads import groups

_AT_ONCE = 320


async def main(rows: int) -> None:
    began = first = time.process_time()
    judged = peak = 0

    async def judge(_runner: Runner, _row: Row, _lane: int, _timeout: float | None) -> Result:
        nonlocal first, judged, peak
        first = first if judged else time.process_time()
        if judged % 1000 == 0:
            peak = max(peak, psutil.Process().memory_info().rss)
        judged += 1
        return Result("ACCEPTED", (), True, True, True)

    with tempfile.TemporaryDirectory() as name, patch.object(Runner, "judge", judge):
        folder, rng = Path(name), random.Random(1)
        with (folder / "in.jsonl").open("w") as file:
            for _ in range(rows // _AT_ONCE):
                file.writelines(json.dumps(asdict(s)) + "\n" for s in groups("", _AT_ONCE, rng))
        began = time.process_time()
        await run_batch(Settings(project=folder), folder / "in.jsonl", folder / "out.jsonl")
    reading, rest = (1e6 * s / judged for s in (first - began, time.process_time() - first))
    print(f"{judged} rows: {reading:.0f} µs a row to read, {rest:.0f} µs after; {peak >> 20} MB")


if __name__ == "__main__":
    anyio.run(main, int(sys.argv[1]))
