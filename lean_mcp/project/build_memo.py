"""What building or testing one of our Lean programs has shown, kept beside it in the cache.

Good news stands for ever. Bad news expires, because a full disk or a kill can look like anything.
"""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from lean_mcp.system.files import write_atomically

LASTING = 7 * 24 * 3600.0
"""Seconds for a failure that the same sources and toolchain would repeat."""
PASSING = 300.0
"""Seconds for one that the machine may have caused."""
_FORMAT = 1


def remember(file: Path, value: object, seconds: float | None = None) -> None:
    """On a full disk nothing is remembered, and the work is done again."""
    until = seconds and time.time() + seconds
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        memo = {"format": _FORMAT, "until": until, "value": value}
        write_atomically(file, json.dumps(memo).encode(), cache=True)


def recall(file: Path, *, by: float | None = None) -> Any:
    """None if nothing is remembered that still stands now, or `by` that time."""
    with suppress(OSError, ValueError):
        memo = json.loads(file.read_text())
        if memo["format"] == _FORMAT and not (
            memo["until"] and memo["until"] < (by or time.time())
        ):
            return memo["value"]
    return None


def forget_failures(cache_dir: Path) -> None:
    for file in cache_dir.glob("bin/*/*.memo"):
        if recall(file, by=float("inf")) is None:
            file.unlink(missing_ok=True)
