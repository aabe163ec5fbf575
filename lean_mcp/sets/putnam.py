"""PutnamBench keeps each official answer in a comment under its hole. Agents must not see it."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.sets.json_rows import json_rows
from lean_mcp.sets.task import BadRow, Task

# A convention of the data set about comments, which Lean's parser drops.
_ANSWERED = re.compile(
    r"(\b(?:abbrev|def)\s+(putnam_\w+_solution)\b(?:(?!:=).){0,2000}:=\s*(?:by\s+)?sorry)"
    r"(\s*--[^\n]*(?:\n[ \t]*--[^\n]*)*)",
    re.S,
)
_LONGEST_ROW = 1 << 20


def split(text: str) -> tuple[str, dict[str, str]]:
    """The text without its official answers, and those by hole."""
    if "_solution" not in text:
        return text, {}
    answers = {
        found[2]: "\n".join(line.strip()[2:] for line in found[3].strip().split("\n")).strip()
        for found in _ANSWERED.finditer(text)
    }
    return _ANSWERED.sub(r"\1", text), {hole: term for hole, term in answers.items() if term}


def informal(file: Path) -> str:
    """The problem in words, for a file in `lean4/src` of the repository."""
    index = file.absolute().parent.parent.parent / "informal" / "putnam.json"
    known = file.stem.startswith("putnam_") and index.is_file()
    return _statements(index).get(file.stem, "") if known else ""


@lru_cache(1)
def _statements(index: Path) -> dict[str, str]:
    with index.open(encoding="utf-8-sig", errors="replace") as file:
        found = list(json_rows(index, file, 1, file.readline(), _LONGEST_ROW))
    rows = (record[1] for record in found if not isinstance(record, BadRow))
    return {
        str(row.get("problem_name")): str(row.get("informal_statement") or "")
        for row in rows
        if isinstance(row, dict)
    }


async def require_hidden(ws: Workspace, task: Task) -> None:
    """Call before an agent gets the task. Raises if its tools could read the official answer.

    Any Lean text can read the project, with `include_str` for one, so no filter on tools would do.
    """
    if not task.answers:
        return
    project = ws.project
    root, packages = project.root, (p.checkout or p.folder for p in project.layout.packages)
    readable = (root, *packages, *ws.settings.sandbox_read)
    inside = task.path and any(map(task.path.resolve().is_relative_to, readable))
    if exposed := task.path if inside else next(_copies(root, task), None):
        raise LeanMcpError(
            f"{exposed} holds the official answer of {task.id}, and the agent can read it. Keep "
            "the problem set outside the project: name another one with --project."
        )


def _copies(root: Path, task: Task) -> Iterator[Path]:
    names = {f"{hole.removesuffix('_solution')}.lean" for hole in task.answers}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for file in (Path(folder, name) for name in names.intersection(files)):
            if split(file.read_text("utf-8", errors="replace"))[1].items() & task.answers.items():
                yield file
