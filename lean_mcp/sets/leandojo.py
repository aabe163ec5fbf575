"""LeanDojo's benchmark names a theorem and its file. The statement comes from the project's source.

Only the file above the theorem is kept, with the file's own imports. So the theorem and all that
follows from it are unknown, and importing them would declare its name twice.
"""

import os
from pathlib import Path, PurePosixPath

from cachetools import LRUCache

from lean_mcp.api.outline import Declaration, declarations
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import module_name
from lean_mcp.sets.task import Task

_PACKAGE_FOLDERS = ((".lake", "packages"), ("lake-packages",))


class DojoLibrary:
    """Keeps the outlines of the files that it has read."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._outlines: LRUCache[tuple[Path, int], list[Declaration]] = LRUCache(256)

    async def task(self, file_path: str, full_name: str) -> Task:
        file = await self._find(file_path)
        text = normalise(self._ws.read(file))
        key = (file, hash(text))
        if key not in self._outlines:
            self._outlines[key] = await declarations(self._ws, Source(text, file, str(file)))
        found = next((d for d in self._outlines[key] if d.name == full_name), None)
        if found is None or found.body == found.end:
            raise LeanMcpError(f"{file_path} declares no {full_name} in this project's version")
        statement = text.encode()[: found.body].decode() + ":= by\n  sorry\n"
        context = os.path.relpath(file, (await self._ws.project()).root)
        return Task(full_name, statement, (full_name,), context=context)

    async def _find(self, file_path: str) -> Path:
        parts = PurePosixPath(file_path.removesuffix(".lean")).parts
        for folder in _PACKAGE_FOLDERS:
            if parts[: len(folder)] == folder:
                parts = parts[len(folder) + 1 :]
        if parts[:2] == ("src", "lean"):
            parts = parts[2:]
        if file := (await self._ws.project()).source_of(module_name(parts)):
            return file
        raise LeanMcpError(f"{file_path} is not in this project or its dependencies")

    async def aclose(self) -> None:
        self._outlines.clear()
