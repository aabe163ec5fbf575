"""The operation behind `lean_search`. Only the remote kinds send anything off the machine."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.report import Stopped
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.hits import Query, Results

if TYPE_CHECKING:
    from lean_mcp.search.local import LocalSearch
    from lean_mcp.search.remote import RemoteSearch

Kind = Literal["auto", "name", "text", "loogle", "leanexplore", "leansearch"]
DEFAULT_LIMIT = 10
MAX_LIMIT = 50
_MAX_QUERY = 1000


class _Searchers:
    """Made, and imported, on first use: rapidfuzz and httpx would slow the server's start."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._local: LocalSearch | None = None
        self._remote: RemoteSearch | None = None

    async def local(self) -> "LocalSearch":
        from lean_mcp.search.local import LocalSearch

        ws = self._ws
        project, engine = await ws.project(), await ws.engine()
        self._local = self._local or LocalSearch(project, engine, ws.read, ws.progress)
        return self._local

    def remote(self) -> "RemoteSearch":
        from lean_mcp.search.remote import RemoteSearch

        self._remote = self._remote or RemoteSearch(self._ws.settings)
        return self._remote

    async def aclose(self) -> None:
        if self._remote:
            await self._remote.aclose()


async def search(
    ws: Workspace,
    query: str,
    kind: Kind = "auto",
    *,
    path: str | None = None,
    limit: int = DEFAULT_LIMIT,
    timeout: float | None = None,
) -> Results:
    """With `path`, names are those that the file imports or declares. A larger `limit` than
    `MAX_LIMIT` counts as that."""
    if not query.strip() or "\0" in query or len(query) > _MAX_QUERY:
        raise LeanMcpError(f"Give a query of 1 to {_MAX_QUERY} characters, none of them NUL.")
    if limit < 1:
        raise LeanMcpError("The limit must be at least 1.")
    text = ws.accept(query, "The query")
    asked = Query(
        text if kind == "text" else text.strip(),
        min(limit, MAX_LIMIT),
        await ws.source(path) if path else None,
        timeout,
    )
    searchers = await ws.service(_Searchers)
    match kind:
        case "auto":
            return await (await searchers.local()).auto(asked)
        case "name":
            return await (await searchers.local()).name(asked)
        case "text":
            return await (await searchers.local()).text(asked)
        case "loogle" | "leanexplore" | "leansearch":
            results = await searchers.remote().search(kind, asked.text, asked.limit)
            return await _checked(searchers, results, timeout)
    raise LeanMcpError(f"There is no kind of search called {kind!r}.")


async def declaring(ws: Workspace, name: str, timeout: float | None) -> Source | None:
    """A text that has this full name in scope, if the project can import it at all."""
    return await (await (await ws.service(_Searchers)).local()).declaring(name, timeout)


async def _checked(searchers: _Searchers, results: Results, timeout: float | None) -> Results:
    """Services follow their own Mathlib, so the project has the last word on each hit."""
    if not results.hits:
        return results
    try:
        local = await searchers.local()
        known = await local.known([hit.name or "" for hit in results.hits], timeout)
    except (LeanMcpError, Stopped) as error:
        note = f"These hits were not checked against the project: {error}"
        return replace(results, notes=(*results.notes, note))
    hits = tuple(
        replace(known[hit.name], text=hit.text) if hit.name in known else replace(hit, missing=True)
        for hit in results.hits
    )
    return replace(results, hits=hits)
