"""Where a constant is used.

Modules that are built and up to date are read from their `.ilean` files. The project's other files
are elaborated if they hold the name, and listed as not checked if that is not possible.
"""

from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.naming import FindUses, LookUp
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import name_parts
from lean_mcp.search.build_status import read_build_status
from lean_mcp.search.modules import module_of
from lean_mcp.search.ripgrep import find_ripgrep
from lean_mcp.search.text_search import files_with
from lean_mcp.search.usages import built_usages

_MAX_ELABORATED = 20


@dataclass(frozen=True)
class Reference:
    path: str
    lines: list[int]
    """Empty for a file that holds the name but was not checked."""


async def find_references(
    ws: Workspace, name: str, context: Source, timeout: float | None
) -> list[Reference]:
    """Uses of the constant that `name` is in `context`: there first, then in own files, then in
    libraries."""
    project = ws.project
    found: dict[Path, list[int]] = {}
    if context.path and (lines := await _uses(ws, name, context, timeout)):
        found[context.path] = lines
    if home := await _home(ws, name, context, timeout):
        elsewhere = await _elsewhere(ws, name, home, context.path, timeout)
        # Files that were not checked go last, and otherwise the order stays.
        order = sorted(elsewhere, key=lambda path: (not elsewhere[path], not project.owns(path)))
        found |= {path: elsewhere[path] for path in order}
    return [Reference(project.display(path), lines) for path, lines in found.items()]


async def _elsewhere(
    ws: Workspace, name: str, home: str, done: Path | None, timeout: float | None
) -> dict[Path, list[int]]:
    project = ws.project
    ripgrep = await find_ripgrep(ws.settings.cache_dir, ws.progress)
    status = await run_sync(read_build_status, project)
    unbuilt = set(status.unbuilt) - {done}
    found: dict[Path, list[int]] = {}
    holders = await files_with(ripgrep, name_parts(name)[-1], [project.root])
    for number, path in enumerate(path for path in holders if path in unbuilt):
        found[path] = []
        if number >= _MAX_ELABORATED or not status.mostly_built:
            continue
        try:
            source = Source(normalise(ws.read(path)), path, document=str(path))
            lines = await _uses(ws, name, source, timeout)
            # Files that do not import each other may each declare the name.
            if lines and await _home(ws, name, source, timeout) == home:
                found[path] = lines
            else:
                del found[path]
        except LeanMcpError:
            continue
    for module, lines in (await built_usages(ripgrep, home, name, project.lean_path)).items():
        if (file := project.source_of(module)) and file not in unbuilt and file != done:
            found[file] = lines
    return found


async def _uses(ws: Workspace, name: str, source: Source, timeout: float | None) -> list[int]:
    reply = await ws.engine.call(FindUses(name, name_parts(name)[-1]), source, timeout)
    return sorted(set(reply.lines))


async def _home(ws: Workspace, name: str, source: Source, timeout: float | None) -> str | None:
    """The module that declares `name`, as `source` sees it. None if no other file could use it."""
    reply = await ws.engine.call(LookUp(name), source, timeout)
    for item in reply.found:
        if item.name == name:
            module = item.module
            if module is None and source.path is not None:
                return module_of(ws.project, source.path)
            return module
    return None
