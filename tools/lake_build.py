"""Runs `lake build` as a user does, and reads its messages. Other tools compare with these."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import anyio

from lean_mcp.engine.results import Diagnostic
from lean_mcp.project.lakelog import entries
from lean_mcp.project.toolchain import Toolchain

Messages = Counter[tuple[int, int, str, str]]
"""Line, column, severity and text."""


@dataclass(frozen=True)
class Build:
    succeeded: bool
    messages: defaultdict[str, Messages]
    """By file, relative to the project."""
    failed: set[str]
    """The modules that Lake ran and that failed. It does not run their importers."""
    log: str


def as_lakes(diagnostics: Iterable[Diagnostic]) -> Messages:
    return Counter((d.line, d.column, d.severity, d.text.strip()) for d in diagnostics)


async def lake_build(toolchain: Toolchain, root: Path, *targets: str) -> Build:
    done = await anyio.run_process(
        [toolchain.lake, "build", "--no-ansi", *targets],
        cwd=root,
        env=os.environ | toolchain.env(),
        check=False,
    )
    # What follows is Lake's summary, which would pass for the end of the last message.
    log = done.stdout.decode().partition("\nBuild completed successfully")[0]
    messages: defaultdict[str, Messages] = defaultdict(Counter)
    for level in ("error", "warning", "info"):
        for entry in entries(log, level):
            if entry.path:
                file = os.path.relpath((root / entry.path).resolve(), root.resolve())
                messages[file][entry.line, entry.column, level, entry.message.strip()] += 1
    failed = re.findall(r"^- (\S+)$", log.partition("\nSome required ")[2], re.MULTILINE)
    return Build(done.returncode == 0, messages, set(failed), log + done.stderr.decode())
