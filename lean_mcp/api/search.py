"""The operation behind `lean_search`. Only the remote kinds send anything off the machine."""

from dataclasses import replace

from lean_mcp.api.goal_search import applicable
from lean_mcp.api.searchers import Searchers
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.hits import Query, Results
from lean_mcp.search.kinds import DEFAULT_LIMIT, Kind

MAX_LIMIT = 50
_MAX_QUERY = 1000


async def search(
    ws: Workspace,
    query: str = "",
    kind: Kind = "auto",
    *,
    path: str | None = None,
    line: int | None = None,
    limit: int = DEFAULT_LIMIT,
    timeout: float | None = None,
) -> Results:
    """With `path`, the file's own declarations are searched too, and hits that it does not import
    are marked. A folder as `path` keeps a search by text to that folder.

    A larger `limit` than `MAX_LIMIT` counts as that.
    """
    folder = place if path and (place := ws.project.resolve(path)).is_dir() else None
    if folder and kind not in ("auto", "text"):
        raise LeanMcpError("Only a search by text takes a folder as `path`.")
    if folder:
        kind, path = "text", None
    if kind == "auto" and line is not None and not query.strip():
        kind = "goal"
    if (kind != "goal" and not query.strip()) or "\0" in query or len(query) > _MAX_QUERY:
        raise LeanMcpError(f"Give a query of 1 to {_MAX_QUERY} characters, none of them NUL.")
    if limit < 1:
        raise LeanMcpError("The limit must be at least 1.")
    text = ws.accept(query, "The query")
    asked = Query(
        text if kind == "text" else text.strip(),
        min(limit, MAX_LIMIT),
        ws.source(path) if path else None,
        timeout,
        folder,
    )
    match kind:
        case "auto" | "name" | "type" | "meaning" | "text":
            return await (await ws.searchers.local()).search(kind, asked)
        case "goal":
            if path is None or line is None:
                raise LeanMcpError("A search by goal needs `path` and `line`.")
            return await applicable(ws, asked, path, line)
        case "loogle" | "leanexplore" | "leansearch":
            results = await (await ws.searchers.remote()).search(kind, asked.text, asked.limit)
            return await _checked(ws.searchers, results, timeout)
    raise LeanMcpError(f"There is no kind of search called {kind!r}.")


async def _checked(searchers: Searchers, results: Results, timeout: float | None) -> Results:
    """Services follow their own Mathlib, so the project has the last word on each hit."""
    if not results.hits:
        return results
    try:
        local = await searchers.local()
        known = await local.known([hit.name or "" for hit in results.hits], timeout)
    except LeanMcpError as error:
        note = f"These hits were not checked against the project: {error}"
        return replace(results, notes=(*results.notes, note))
    hits = tuple(
        replace(known[hit.name], text=hit.text) if hit.name in known else replace(hit, missing=True)
        for hit in results.hits
    )
    return replace(results, hits=hits)
