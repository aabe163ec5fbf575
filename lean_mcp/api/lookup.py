"""`lean_lookup`: what a name or a position refers to, and the outline of a file."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import anyio

from lean_mcp.api.compile import Report, check
from lean_mcp.api.goals import require_line
from lean_mcp.api.outline import declarations
from lean_mcp.api.references import Reference, find_references
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.naming import LookUp, Show
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.hits import Hit, Query

if TYPE_CHECKING:
    from lean_mcp.search.symbols import Found, SymbolFinder

_RECENT_SECONDS = 10
_MAX_NAME = 200
_NEAR = 4


@dataclass(frozen=True)
class Described:
    signature: str
    doc: str | None = None
    name: str | None = None
    """None for a local variable, a compound term or a piece of syntax."""
    module: str | None = None
    path: str | None = None
    line: int | None = None
    replacement: str | None = None
    """What to use instead of a deprecated name."""
    parts: list[str] = field(default_factory=list)
    """The signatures of its fields or constructors."""
    source: str | None = None
    references: list[Reference] | None = None
    axioms: dict[str, str | None] | None = None
    """Each axiom, with a constant that uses it."""
    source_line: int | None = None
    """Where `source` starts."""


@dataclass(frozen=True)
class Heading:
    line: int
    text: str
    problem: Literal["error", "sorry", "rests on sorry"] | None


@dataclass(frozen=True)
class Outline:
    headings: list[Heading]
    report: Report | None
    """None for a library file, which is not checked."""


async def describe(
    ws: Workspace,
    name: str | None = None,
    *,
    path: str | None = None,
    line: int | None = None,
    column: int | None = None,
    show: Show | None = None,
    timeout: float | None = None,
) -> list[Described]:
    """What `name` means (in `path`, at `line`), or what stands at the position.

    Without `path`, the name is sought in the file used last and then in the libraries.
    """
    finder, found = await locate(ws, name, path, line, column, show, timeout)
    return [await _complete(ws, finder, item, show) for item in found]


async def near(
    ws: Workspace, name: str, path: str | None, timeout: float | None
) -> tuple[Hit, ...]:
    """The declarations that an unknown or outdated name may stand for, the likeliest first."""
    name = ws.accept(name, "`name`").strip().removeprefix("@")
    if not ws.settings.hint_wait or not 0 < len(name) <= _MAX_NAME:
        return ()
    with suppress(LeanMcpError), anyio.move_on_after(timeout or ws.settings.hint_wait):
        query = Query(name, _NEAR, ws.source(path) if path else None, timeout)
        return (await (await ws.searchers.local()).near(query)).hits
    return ()


async def locate(
    ws: Workspace,
    name: str | None,
    path: str | None,
    line: int | None,
    column: int | None,
    show: Show | None,
    timeout: float | None,
) -> tuple["SymbolFinder", list["Found"]]:
    request = LookUp(show=show)
    if name is not None:
        request.name = ws.accept(name, "`name`").strip().removeprefix("@")
    if path is not None:
        source = ws.source(path)
        if line is not None:
            require_line(source, line)
            text = source.text.split("\n")[line - 1]
            request.line, request.column = line, column or len(text) - len(text.lstrip()) + 1
    elif name is None or line is not None:
        raise LeanMcpError("Give `name`, or `path`, or `path` with `line` and `column`.")
    finder = (await ws.searchers.local()).finder(timeout)
    if path is not None:
        return finder, await finder.in_file(source, request)
    return finder, await _anywhere(ws, finder, request, timeout)


async def _anywhere(
    ws: Workspace, finder: "SymbolFinder", request: LookUp, timeout: float | None
) -> list["Found"]:
    if ws.recent is not None:
        # The call did not name this file, so whatever is wrong with it must not fail the call.
        with suppress(LeanMcpError):
            recent = ws.source(str(ws.recent))
            if found := await finder.in_recent_file(recent, request, timeout or _RECENT_SECONDS):
                return found
    return await finder.anywhere(Source(ws.library_imports(), document="libraries"), request)


async def _complete(
    ws: Workspace, finder: "SymbolFinder", found: "Found", show: Show | None
) -> Described:
    item, file = found.symbol, found.file
    if item.name is None:
        return Described(item.signature, item.doc)
    lines = item.lines
    described = Described(
        item.signature,
        item.doc,
        item.name,
        item.module,
        ws.project.display(file) if file else None,
        lines[1] if lines else None,
        item.replacement,
        item.parts,
        axioms=item.axioms,
    )
    if show == "source" and file and lines:
        text = normalise(ws.read(file))
        source = "\n".join(text.split("\n")[lines[0] - 1 : lines[2]])
        return replace(described, source=source, source_line=lines[0])
    if show == "references":
        return replace(described, references=await find_references(ws, finder, found))
    return described


async def outline(ws: Workspace, path: str, *, timeout: float | None = None) -> Outline:
    source = ws.source(path)
    assert source.path is not None
    own = ws.project.owns(source.path)
    report = await check(ws, source, timeout) if own else None
    problems: dict[int, Literal["error", "sorry"]] = {}
    if report is not None:
        problems |= {hole.line: "sorry" for hole in report.holes}
        problems |= {n.line: "error" for n in report.diagnostics if n.severity == "error"}
    data = source.text.encode()
    headings = []
    for found in await declarations(ws, source, None, timeout):
        last = found.line + data.count(b"\n", found.head, found.end)
        inside = {problems.get(line) for line in range(found.line, last + 1)}
        worst: Literal["error", "sorry", "rests on sorry"] | None = (
            "error" if "error" in inside else "sorry" if "sorry" in inside else None
        )
        if not worst and report and found.name in report.rests_on:
            worst = "rests on sorry"
        text = " ".join(data[found.head : found.body].decode().split())
        headings.append(Heading(found.line, text, worst))
    return Outline(headings, report)
