"""The declarations of a text, as Lean's parser sees them."""

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Declaration, ListDeclarations
from lean_mcp.engine.source import Source, normalise
from lean_mcp.project.header import name_parts
from lean_mcp.project.lake import ImportsFailed

Pending = Mapping[Path, str | None]
"""Other files with the texts that they are about to get. None is one that has no text yet."""


async def declarations(
    ws: Workspace, source: Source, name: str | None = None, timeout: float | None = None
) -> list[Declaration]:
    """All of them, or at least those that `name` could mean. No proof is run."""
    return (await ws.engine.call(ListDeclarations(name), source, timeout)).declarations


async def declarations_before(
    ws: Workspace, source: Source, pending: Pending, name: str | None, timeout: float | None
) -> list[Declaration]:
    """The same, for a text that may import a pending file that is missing or broken on disk.

    Lean then reads it with that file's own imports in the place of the file.
    """
    missing = {file: text for file, text in pending.items() if not file.exists()}
    try:
        return await _without(ws, source, missing, name, timeout)
    except ImportsFailed:
        if missing == pending:
            raise
        return await _without(ws, source, pending, name, timeout)


async def _without(
    ws: Workspace, source: Source, files: Pending, name: str | None, timeout: float | None
) -> list[Declaration]:
    text = source.text
    for module in await _imports(ws, text) if files else ():
        if (others := await _stand_ins(ws, module, files)) != [module]:
            lines = " ".join(f"import {other}" for other in others or ["Init.Prelude"])
            pattern = rf"\bimport +(all +)?{re.escape(module)}(?![\w.'])"
            text = re.sub(pattern, lines.replace("\\", r"\\"), text, count=1)
    if text == source.text:
        return await declarations(ws, source, name, timeout)
    shift = len(source.text.encode()) - len(text.encode())
    found = await declarations(ws, Source(text, source.path), name, timeout)
    return [_shifted(declared, shift) for declared in found]


async def _imports(ws: Workspace, text: str) -> list[str]:
    return [*dict.fromkeys(one.module for one in (await ws.engine.header(text)).imports)]


async def _stand_ins(ws: Workspace, module: str, files: Pending) -> list[str]:
    """The module itself, or what it imports if it is one of the files."""
    modules, kept = [module], []
    for one in modules:
        places = (folder / f"{'/'.join(name_parts(one))}.lean" for folder in ws.project.source_dirs)
        if file := next(filter(files.__contains__, places), None):
            imported = await _imports(ws, normalise(files[file] or ""))
            modules += [other for other in imported if other not in modules]
        else:
            kept.append(one)
    return kept


def _shifted(found: Declaration, by: int) -> Declaration:
    return replace(
        found,
        head=found.head + by,
        body=found.body + by,
        end=found.end + by,
        lead=found.lead and (found.lead[0] + by, found.lead[1] + by),
        pieces=[(start + by, stop + by) for start, stop in found.pieces],
    )
