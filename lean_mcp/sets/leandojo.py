"""LeanDojo's benchmark names a theorem and its file. The statement comes from the project's source.

Only the file above the theorem is kept, with the file's own imports. So the theorem and all that
follows from it are unknown, and importing them would declare its name twice.
"""

import os
import weakref
from pathlib import Path, PurePosixPath

from cachetools import LRUCache

from lean_mcp.api.outline import declarations
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Declaration
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import module_name
from lean_mcp.sets.task import Task

_PACKAGE_FOLDERS = ((".lake", "packages"), ("lake-packages",))
_OUTLINES: LRUCache[object, list[Declaration]] = LRUCache(256)


async def dojo_task(ws: Workspace, file_path: str, full_name: str) -> Task:
    file = _find(ws, file_path)
    text = normalise(ws.read(file))
    key = (weakref.ref(ws), file, hash(text))
    if key not in _OUTLINES:
        _OUTLINES[key] = await declarations(ws, Source(text, file, str(file)))
    found = next((d for d in _OUTLINES[key] if d.name == full_name), None)
    if found is None or found.body == found.end:
        raise LeanMcpError(f"{file_path} declares no {full_name} in this project's version")
    statement = text.encode()[: found.body].decode() + ":= by\n  sorry\n"
    context = os.path.relpath(file, ws.project.root)
    return Task(full_name, statement, (full_name,), context=context)


def _find(ws: Workspace, file_path: str) -> Path:
    parts = PurePosixPath(file_path.removesuffix(".lean")).parts
    for folder in _PACKAGE_FOLDERS:
        if parts[: len(folder)] == folder:
            parts = parts[len(folder) + 1 :]
    if parts[:2] == ("src", "lean"):
        parts = parts[2:]
    if file := ws.project.source_of(module_name(parts)):
        return file
    raise LeanMcpError(f"{file_path} is not in this project or its dependencies")
