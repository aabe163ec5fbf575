"""Where a constant is used.

Libraries are read from the `.ilean` files of their build. The project's own files may have
changed since theirs, so those that hold the name are elaborated.
"""

from dataclasses import dataclass

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import Source
from lean_mcp.project.header import name_parts


@dataclass(frozen=True)
class Reference:
    path: str
    lines: list[int]
    """Empty for a file that holds the name but was not checked."""


async def find_references(
    ws: Workspace, name: str, context: Source, timeout: float | None
) -> list[Reference]:
    project, engine = await ws.project(), await ws.engine()
    found = []
    if context.path:
        request = {"name": name, "word": name_parts(name)[-1]}
        if lines := (await engine.call("references", context, request, timeout))["lines"]:
            found.append(Reference(project.display(context.path), sorted(set(lines))))
    return found
