"""The `lean_search` tool: its schema and its reply text."""

from collections import Counter
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from lean_mcp.api.search import search
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.hits import Hit, Results
from lean_mcp.search.kinds import DEFAULT_LIMIT, Kind
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, share, size
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Position, Seconds, Tool

MAX_QUERIES = 8
_LIMIT_OF_SEVERAL = 5
_HIT_BYTES = 1200
_DESCRIPTION_CHARACTERS = 200

Answers = dict[str, Results | LeanMcpError]


class SearchArguments(Arguments):
    query: str = ""
    queries: Annotated[list[str], Field(max_length=MAX_QUERIES)] | None = None
    kind: Kind = "auto"
    path: str | None = None
    line: Position | None = None
    limit: Position | None = None
    timeout: Seconds | None = None


def _one_line(*parts: str | None) -> str:
    return " ".join(word for part in parts if part for word in part.split())


def hit_text(hit: Hit) -> str:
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


def results_reply(results: Results, room: int = MAX_BYTES) -> Reply:
    notes = [clip(_one_line(note), 300) for note in results.notes[:8]]
    room -= 200 + sum(size(note) + 1 for note in notes)
    shown = share([hit_text(hit) for hit in results.hits], room, least=400)
    if left := len(results.hits) - len(shown):
        notes.append(f"{left} more did not fit: narrow the query.")
    if not shown:
        return Reply.of("NONE", "", *notes)
    more = " (more exist)" if results.more else ""
    return Reply.of("FOUND", f"{len(shown)}{more}", *shown, *notes)


def _sections(answers: Answers) -> list[str]:
    """One for each query. A note that several of them have stands once, at the end."""
    found = [answer for answer in answers.values() if isinstance(answer, Results)]
    counts = Counter(note for results in found for note in results.notes)
    shared = [note for note, count in counts.items() if count > 1][:4]
    foot = [clip(_one_line(note), 300) for note in shared]
    room = (MAX_BYTES - sum(map(size, foot))) // len(answers) - 100
    sections = []
    for query, answer in answers.items():
        if isinstance(answer, Results):
            own = tuple(note for note in answer.notes if note not in shared)
            text = results_reply(replace(answer, notes=own), room).text
        else:
            text = f"error: {answer}"
        sections.append(f"# {clip(_one_line(query), 90)}\n{clip(text, room)}")
    return sections + foot


def _several_reply(answers: Answers) -> Reply:
    if count := sum(isinstance(a, Results) and bool(a.hits) for a in answers.values()):
        return Reply.of("FOUND", f"for {count} of {len(answers)} queries", *_sections(answers))
    return Reply.of("NONE", "", *_sections(answers))


async def _search(ws: Workspace, args: SearchArguments) -> Reply:
    queries = list(dict.fromkeys([*filter(None, [args.query]), *(args.queries or [])])) or [""]
    limit = args.limit or (_LIMIT_OF_SEVERAL if queries[1:] else DEFAULT_LIMIT)
    answers: Answers = {}
    for query in queries:
        try:
            answers[query] = await search(
                ws,
                query,
                args.kind,
                path=args.path,
                line=args.line,
                limit=limit,
                timeout=args.timeout,
            )
        except LeanMcpError as error:
            answers[query] = error
    first = answers[queries[0]]
    if isinstance(first, Results):
        return _several_reply(answers) if queries[1:] else results_reply(first)
    if any(isinstance(answer, Results) for answer in answers.values()):
        return _several_reply(answers)
    if len({str(error) for error in answers.values()}) == 1:
        raise first
    raise LeanMcpError("\n".join(["Every query failed.", *_sections(answers)]))


TOOL = Tool(
    "lean_search",
    "Find lemmas by name (typos ok), type (Loogle: `List.map, _ ++ _`), meaning (English), "
    "text (path=. for own files), or goal (path+line; gives checked tactics). "
    "The last 3 kinds are online. queries: several at once.",
    SearchArguments,
    _search,
    open_world=True,
)
