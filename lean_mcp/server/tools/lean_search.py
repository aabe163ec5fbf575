"""The `lean_search` tool: its schema and its reply text."""

from lean_mcp.api.search import search
from lean_mcp.api.workspace import Workspace
from lean_mcp.search.hits import Hit, Results
from lean_mcp.search.kinds import DEFAULT_LIMIT, Kind
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, share, size
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Position, Seconds, Tool

_HIT_BYTES = 1200
_DESCRIPTION_CHARACTERS = 200


class SearchArguments(Arguments):
    query: str = ""
    kind: Kind = "auto"
    path: str | None = None
    line: Position | None = None
    limit: Position = DEFAULT_LIMIT
    timeout: Seconds | None = None


def _one_line(*parts: str | None) -> str:
    return " ".join(word for part in parts if part for word in part.split())


def _hit_text(hit: Hit) -> str:
    marks = ["not in this project"] if hit.missing else []
    if hit.needs_import:
        marks.append("needs import")
    if hit.deprecated:
        marks.append(f"deprecated: use {hit.replacement}" if hit.replacement else "deprecated")
    remark = f"({', '.join(marks)})" if marks else None
    head = _one_line(hit.name, hit.signature)
    if hit.tactic:
        outcome = f"[{hit.state}] leaves" if hit.goals else "solves it"
        targets = [_one_line("⊢" + goal.rpartition("⊢")[2]) for goal in hit.goals]
        lines = [
            hit.tactic,
            _one_line(outcome, *targets, hit.text and f"({hit.text})"),
            head,
            _one_line(hit.module, remark),
        ]
    elif hit.path:
        lines = [head, _one_line(f"{hit.path}:{hit.line}", remark, hit.text)]
    else:
        description = _one_line(hit.text)
        cut = "…" if len(description) > _DESCRIPTION_CHARACTERS else ""
        lines = [head, _one_line(hit.module, remark), description[:_DESCRIPTION_CHARACTERS] + cut]
    return clip("\n  ".join(line for line in lines if line), _HIT_BYTES)


def results_reply(results: Results) -> Reply:
    notes = [clip(_one_line(note), 300) for note in results.notes[:8]]
    room = MAX_BYTES - 200 - sum(size(note) + 1 for note in notes)
    shown = share([_hit_text(hit) for hit in results.hits], room, least=400)
    if left := len(results.hits) - len(shown):
        notes.append(f"{left} more did not fit: narrow the query.")
    if not shown:
        return Reply.of("NONE", "", *notes)
    more = " (more exist)" if results.more else ""
    return Reply.of("FOUND", f"{len(shown)}{more}", *shown, *notes)


async def _search(ws: Workspace, args: SearchArguments) -> Reply:
    results = await search(
        ws,
        args.query,
        args.kind,
        path=args.path,
        line=args.line,
        limit=args.limit,
        timeout=args.timeout,
    )
    return results_reply(results)


TOOL = Tool(
    "lean_search",
    "Find lemmas by name (typos ok), type (Loogle: `List.map, _ ++ _`), meaning (English), "
    "text (path=. for own files), or goal (path+line; gives checked tactics). "
    "The last 3 kinds are online.",
    SearchArguments,
    _search,
    open_world=True,
)
