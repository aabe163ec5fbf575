"""Literal text in Lean sources, found with ripgrep.

ripgrep only lists the files that hold the text. They are then put in a fixed order and read one
by one, so the answer does not depend on ripgrep's threads and common text costs little.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio

from lean_mcp.errors import LeanMcpError

_SHOWN_CHARACTERS = 200
# Within a source folder, the library comes before the compiler.
_LATE = {"Std": 1, "Lean": 2, "Lake": 3, "lake": 3}


@dataclass(frozen=True)
class Occurrence:
    path: Path
    line: int
    text: str


async def files_with(
    ripgrep: Path, text: str, folders: Sequence[Path], suffix: str = ".lean"
) -> list[Path]:
    """The files under `folders` that hold `text`, in the order of `folders`.

    Hidden folders (`.lake`) and symbolic links inside them are not entered.
    """
    folders = [folder for folder in folders if folder.is_dir()]
    if not folders:
        return []
    # Line ends differ between files, so the longest line stands for a text of several.
    longest = max(text.split("\n"), key=len)
    options = ["--no-config", "--no-ignore", "--no-messages", "--files-with-matches", "--null"]
    selection = [f"--type-add=source:*{suffix}", "--type=source", "--fixed-strings", "--file=-"]
    done = await anyio.run_process(
        [ripgrep, *options, *selection, "--", *folders], input=longest.encode(), check=False
    )
    # Status 2 without a message is a file that could not be read.
    if done.returncode < 0 or done.stderr:
        reason = done.stderr.decode(errors="replace").strip() or f"signal {-done.returncode}"
        raise LeanMcpError(f"ripgrep failed: {reason}")
    prefixes = [os.path.join(folder, "") for folder in folders]  # noqa: PTH118

    def order(path: str) -> tuple[int, int, str]:
        # A dependency may lie inside the project's folder: the deepest folder owns the file.
        prefix = max(filter(path.startswith, prefixes), key=len)
        library = path.removeprefix(prefix).partition(os.sep)[0]
        return prefixes.index(prefix), _LATE.get(library, 0), path

    found = set(os.fsdecode(done.stdout).split("\0")[:-1])
    return await anyio.to_thread.run_sync(lambda: list(map(Path, sorted(found, key=order))))


def occurrences(path: Path, source: str, text: str) -> Iterator[Occurrence]:
    """The lines of `source` on which `text` starts."""
    source = source.replace("\r\n", "\n")
    line, counted = 1, 0
    at = source.find(text)
    while at >= 0:
        line += source.count("\n", counted, at)
        counted = at
        end = source.find("\n", at)
        end = len(source) if end < 0 else end
        start = max(source.rfind("\n", 0, at) + 1, at - _SHOWN_CHARACTERS // 2)
        yield Occurrence(path, line, source[start : min(end, start + _SHOWN_CHARACTERS)].strip())
        at = source.find(text, end + 1)
