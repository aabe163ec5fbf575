"""Where a constant is used.

Modules that are built from their present text are read from their `.ilean` files. The project's
other files are elaborated if they hold the name, and listed as not checked if that takes a build.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError

if TYPE_CHECKING:
    from lean_mcp.search.symbols import Found, SymbolFinder

_MOST_READ = 50


@dataclass(frozen=True)
class Reference:
    path: str
    lines: list[int]
    """Empty for a file that holds the name but was not checked."""
    texts: list[str] = field(default_factory=list)
    """The text of each of those lines. Empty for a library's file after the first 50 files."""


async def find_references(ws: Workspace, finder: "SymbolFinder", found: "Found") -> list[Reference]:
    """In the file where it was sought, then in own files, then in libraries."""
    project, first = ws.project, found.context.path if found.context else None
    uses = await finder.uses(found)
    # Files that were not checked go last, and otherwise the order stays.
    order = sorted(uses, key=lambda path: (path != first, not uses[path], not project.owns(path)))
    return [
        Reference(project.display(path), uses[path], _texts(ws, path, uses[path]) if read else [])
        for count, path in enumerate(order)
        for read in [uses[path] and (count < _MOST_READ or project.owns(path))]
    ]


def _texts(ws: Workspace, path: Path, lines: list[int]) -> list[str]:
    try:
        rows = ws.read(path).split("\n")
        return [rows[line - 1].strip() for line in lines]
    except (LeanMcpError, IndexError):  # It has changed since its uses were found.
        return []
