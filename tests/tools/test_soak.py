"""A small soak. Its figures for time and memory depend on the machine, and are not checked here."""

import subprocess
import sys
from pathlib import Path


def test_a_short_soak_finds_nothing_wrong():
    size = ["--clients", "4", "--calls", "100", "--kills", "1"]
    done = subprocess.run(
        [sys.executable, "-m", "tools.soak", "--only", "mixed", "crashes", *size],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    for fault in (
        "wrong answers",
        "calls that hung",
        "processes left behind",
        "lost or half-written",
        "processes that outlived a kill",
    ):
        assert f"| {fault} | 0 | 0 |" in done.stdout, done.stdout + done.stderr
