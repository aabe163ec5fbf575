"""Where a constant is used.

Modules that are built from their present text are read from their `.ilean` files. The project's
other files are elaborated if they hold the name, and listed as not checked if that takes a build.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lean_mcp.api.workspace import Workspace

if TYPE_CHECKING:
    from lean_mcp.search.symbols import Found, SymbolFinder


@dataclass(frozen=True)
class Reference:
    path: str
    lines: list[int]
    """Empty for a file that holds the name but was not checked."""


async def find_references(ws: Workspace, finder: "SymbolFinder", found: "Found") -> list[Reference]:
    """In the file where it was sought, then in own files, then in libraries."""
    project, first = ws.project, found.context.path if found.context else None
    uses = await finder.uses(found)
    # Files that were not checked go last, and otherwise the order stays.
    order = sorted(uses, key=lambda path: (path != first, not uses[path], not project.owns(path)))
    return [Reference(project.display(path), uses[path]) for path in order]
