"""What is needed to start on a declaration: its statement, definitions and lemmas."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from lean_mcp.api.goals import require_line
from lean_mcp.api.lookup import locate
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError

if TYPE_CHECKING:
    from lean_mcp.search.context_finder import FoundDefinition
    from lean_mcp.search.symbols import Found

MOST_LEMMAS = 50


@dataclass(frozen=True)
class NeededDefinition:
    name: str
    path: str
    line: int
    """Where `source` starts."""
    source: str
    """Without its docstring."""
    rests_on_sorry: bool
    fields: list[str]
    """For a structure or a record with `unused_fields`: those that are needed."""
    unused_fields: int


@dataclass(frozen=True)
class ContextLemma:
    name: str
    signature: str
    """Without the name."""
    path: str
    rests_on_sorry: bool
    needs_import: str | None
    """Its module, if the declaration's file does not import that."""
    later: bool
    """It comes after the declaration. Only the context of a definition has such lemmas."""


@dataclass(frozen=True)
class DeclarationContext:
    name: str
    signature: str
    path: str
    line: int
    definitions: list[NeededDefinition] = field(default_factory=list)
    """The nearest first."""
    lemmas: list[ContextLemma] = field(default_factory=list)
    """The most relevant first."""
    from_libraries: list[str] = field(default_factory=list)
    """The names of the dependencies' definitions that it needs."""
    more_definitions: bool = False
    more_lemmas: int = 0
    not_searched: list[str] = field(default_factory=list)
    """Files that may have lemmas too, but would have to be built first."""


async def context_of(
    ws: Workspace,
    name: str | None = None,
    *,
    path: str | None = None,
    line: int | None = None,
    column: int | None = None,
    timeout: float | None = None,
) -> DeclarationContext | None:
    """For `name`, the constant at the position, or else the declaration around `line`."""
    found: list[Found] = []
    if name is not None or column is not None or path is None or line is None:
        _, found = await locate(ws, name, path, line, column, None, timeout)
        found = [item for item in found if item.symbol.name and item.file]
    if len(found) > 1:
        names = ", ".join(item.symbol.signature.split()[0] for item in found[:10])
        raise LeanMcpError(f"`{name}` has several meanings: {names}. Give one of them.")
    if found and (file := found[0].file):
        constant, source = found[0].symbol.name, Source(normalise(ws.read(file)), file, str(file))
    elif name is None and path is not None and line is not None:
        constant, source = None, ws.source(path)
        require_line(source, line)
    else:
        return None
    assert source.path is not None
    shown = ws.project.display(source.path)
    if not ws.project.owns(source.path):
        raise LeanMcpError(f"{shown} is a library's, and has no context here. Use show=source.")
    finder = await (await ws.searchers.local()).context_finder(source, timeout)
    if (context := await finder.find(constant, line, MOST_LEMMAS)) is None:
        return None
    own, display = context.details, cache(ws.project.display)
    lemmas = [
        ContextLemma(
            x.details.name,
            x.details.signature or "",
            display(x.file),
            x.details.unfinished,
            x.needs_import,
            x.later,
        )
        for x in context.lemmas
    ]
    return DeclarationContext(
        own.name,
        own.signature or "",
        shown,
        own.lines[1] if own.lines else 1,
        _with_sources(ws, context.definitions),
        lemmas,
        [term.name for term in context.needs.terms if term.role == "library" and term.defined],
        not context.needs.complete,
        context.more_lemmas,
        list(map(display, context.not_searched)),
    )


def _with_sources(ws: Workspace, found: list["FoundDefinition"]) -> list[NeededDefinition]:
    """One inside another's text, as after `where` or `deriving`, is shown as that one."""

    @cache
    def rows_of(file: Path) -> list[str]:
        return normalise(ws.read(file)).split("\n")

    def outermost(inner: "FoundDefinition") -> "FoundDefinition":
        first, _, last = inner.lines
        around = (x for x in found if x.lines[0] <= first and last <= x.lines[2])
        return min(
            (x for x in around if x.file == inner.file), key=lambda x: x.lines[0] - x.lines[2]
        )

    definitions = []
    for item in {x.term.name: x for x in map(outermost, found)}.values():
        (first, start, last), rows = item.lines, rows_of(item.file)
        while start > first and rows[start - 2].lstrip().startswith("@["):
            start -= 1
        definitions.append(
            NeededDefinition(
                item.details.name,
                ws.project.display(item.file),
                start,
                "\n".join(rows[start - 1 : last]),
                item.details.unfinished,
                item.term.fields,
                item.term.unused,
            )
        )
    return definitions
