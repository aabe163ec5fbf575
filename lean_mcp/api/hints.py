"""Errors that answer themselves: hints for the unknown names in a reply.

Hints depend on the text and on what is built, and never on how far the search index has got.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.results import Diagnostic
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.unknown import Unknown, unknown_at

logger = logging.getLogger(__name__)

# More errors than this do not fit in a reply.
_MAX_NAMES = 100


async def with_hints(
    ws: Workspace, source: Source, diagnostics: Sequence[Diagnostic]
) -> list[Diagnostic]:
    """Each unknown name is answered at its first error."""
    first: dict[Unknown, Diagnostic] = {}
    for note in diagnostics:
        if len(first) < _MAX_NAMES and (unknown := unknown_at(note, source)):
            first.setdefault(unknown, note)
    lines = {unknown: note.line + source.hidden_lines for unknown, note in first.items()}
    hints = {id(first[name]): found for name, found in (await _hints(ws, source, lines)).items()}
    return [replace(n, hints=hints[id(n)]) if id(n) in hints else n for n in diagnostics]


async def hints_for(
    ws: Workspace, source: Source, line: int, unknown: Unknown | None
) -> tuple[str, ...]:
    return (await _hints(ws, source, {unknown: line})).get(unknown, ()) if unknown else ()


async def near_names(ws: Workspace, source: Source, name: str, line: int) -> list[str]:
    """The names in scope that the hints for an unknown one would give."""
    if ws.settings.hint_wait:
        with suppress(LeanMcpError), anyio.move_on_after(ws.settings.hint_wait):
            return await (await ws.searchers.local()).advisor.near_names(source, name, line)
    return []


async def warm_hints(ws: Workspace) -> None:
    """A background task: reads the names, then starts the search index."""
    if ws.settings.hint_wait:
        await (await ws.searchers.local()).prepare()


async def _hints(
    ws: Workspace, source: Source, lines: dict[Unknown, int]
) -> dict[Unknown, tuple[str, ...]]:
    if not lines or not ws.settings.hint_wait:
        return {}
    try:
        advisor = (await ws.searchers.local()).advisor
        with anyio.move_on_after(ws.settings.hint_wait):
            return await advisor.advise(source, lines)
    except LeanMcpError:
        pass  # A call that needs what failed will report it.
    except Exception:  # A hint's bug must not cost the caller Lean's own answer.
        logger.exception("A hint failed")
    return {}
