"""The `lean_lookup` tool."""

from typing import Literal

from lean_mcp.api.context import context_of
from lean_mcp.api.lookup import Described, Outline, describe, near, outline
from lean_mcp.api.references import Reference
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.naming import Show
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.replies.context_text import context_reply
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, counted, indented, share, size
from lean_mcp.server.replies.report_text import report_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.lean_search import hit_text
from lean_mcp.server.tools.tool import Arguments, Position, Seconds, Tool


class LookupArguments(Arguments):
    name: str | None = None
    path: str | None = None
    line: Position | None = None
    column: Position | None = None
    end_line: Position | None = None
    show: Literal[Show, "context"] | None = None
    timeout: Seconds | None = None


def _page(rows: list[tuple[int, str]], rest: str) -> list[str]:
    """As many rows as fit. `rest` says how to get those from line `{}` on."""
    room = MAX_BYTES - 300
    for count, (line, row) in enumerate(rows):
        if (room := room - size(row) - 1) < 0:
            shown = [row for _, row in rows[:count]]
            return [*shown, f"left out: {len(rows) - count}. {rest.format(line)}"]
    return [row for _, row in rows]


def _reference_rows(references: list[Reference]) -> list[tuple[int, str]]:
    """The first files have the text of each line, as long as all others still fit as numbers."""
    rows = [
        clip(f"  {r.path}: {' '.join(map(str, r.lines)) or 'not checked'}", 200) for r in references
    ]
    room = max(MAX_BYTES - 800 - sum(size(row) + 1 for row in rows), MAX_BYTES // 3)
    for index, reference in enumerate(references):
        quoted = []
        for line, text in zip(reference.lines, reference.texts, strict=False):
            row = f"    {line} {text[:160]}{'…' * (len(text) > 160)}"
            if (room := room - size(row) - 1) < 0:
                break
            quoted.append(row)
        if quoted:
            rest = " ".join(map(str, reference.lines[len(quoted) :]))
            quoted += [clip(f"    also {rest}", 200)] if rest else []
            rows[index] = "\n".join([f"  {reference.path}:", *quoted])
    return [(0, row) for row in rows]


def _described_text(found: Described, show: Show | None, end_line: int | None) -> str:
    lines = [found.signature]
    if place := found.path or found.module:
        lines.append(f"  {place}" + (f":{found.line}" if found.line else ""))
    if found.replacement:
        lines.append(f"  deprecated: use {found.replacement}")
    if show is None:
        lines += [indented(part) for part in found.parts]
        if found.doc:
            lines.append(indented(clip(found.doc.strip(), 2000)))
    elif show == "source":
        source = found.source
        if source and found.source_line and end_line:
            if end_line < found.source_line:
                raise LeanMcpError(f"`end_line` is before its first line, {found.source_line}.")
            source = "\n".join(source.split("\n")[: end_line - found.source_line + 1])
        lines.append(source or "  it has no source of its own")
    elif found.axioms is not None:
        named = [
            f"{axiom} (through {user})" if axiom == "sorryAx" and user else axiom
            for axiom, user in found.axioms.items()
        ]
        lines.append(f"  axioms: {', '.join(named) or 'none'}")
    elif found.references is not None:
        uses = sum(len(reference.lines) for reference in found.references)
        head = f"  used on {counted(uses, 'line')} in {counted(len(found.references), 'file')}"
        rows = _reference_rows(found.references)
        lines += [head, *_page(rows, "lean_search with kind text finds uses in one place.")]
    return "\n".join(lines)


def _outline_reply(found: Outline) -> Reply:
    report = found.report
    if report and (report.stopped or not found.headings) and report.status != "PASS":
        return report_reply(report)

    def rows(words: int | None) -> list[tuple[int, str]]:
        return [
            (h.line, " ".join([str(h.line), *clip(h.text, 300).split(" ")[:words], *mark]))
            for h in found.headings
            for mark in [[f"[{h.problem}]"] if h.problem else []]
        ]

    fitting = rows(None)
    if sum(size(row) + 1 for _, row in fitting) > MAX_BYTES - 300:
        fitting = rows(2)
    if not fitting:
        return Reply.of("NONE", "no declarations")
    page = _page(fitting, "They start at line {}: add show=source and that line.")
    return Reply.of("FOUND", counted(len(fitting), "declaration"), *page)


async def _missing(ws: Workspace, args: LookupArguments, at_position: str) -> Reply:
    if args.name is None:
        return Reply.of("NONE", at_position)
    if not (hits := await near(ws, args.name, args.path, args.timeout)):
        return Reply.of("NONE", "no such name here: try lean_search")
    exists = hits[0].name == args.name
    summary = "it is not in scope here:" if exists else "no such name here. The closest:"
    return Reply.of("NONE", summary, *map(hit_text, hits))


async def _lookup(ws: Workspace, args: LookupArguments) -> Reply:
    if args.end_line is not None and args.show != "source":
        raise LeanMcpError("`end_line` goes with show=source.")
    if args.path is not None and args.name is None and args.column is None:
        if args.show == "source":
            if args.end_line and args.end_line < (args.line or 1):
                raise LeanMcpError("`end_line` is before `line`.")
            lines = ws.source(args.path).text.removesuffix("\n").split("\n")
            rows = [(n, f"{n} {clip(row, 2000)}") for n, row in enumerate(lines, 1)]
            page = _page(rows[(args.line or 1) - 1 : args.end_line], "Go on with line {}.")
            return Reply.of("FOUND", counted(len(rows), "line"), *page)
        if args.line is None and args.show is None:
            return _outline_reply(await outline(ws, args.path, timeout=args.timeout))
    if args.name is None and args.line is None:
        if args.show == "context":
            raise LeanMcpError("Give the declaration's `name`, or `path` and a `line` of it.")
        raise LeanMcpError("Give `name`, or `path` alone, or `path` with `line` and `column`.")
    if args.show == "context":
        context = await context_of(
            ws, args.name, path=args.path, line=args.line, column=args.column, timeout=args.timeout
        )
        if context:
            return context_reply(context)
        return await _missing(ws, args, "no named declaration at that line")
    found = await describe(
        ws,
        args.name,
        path=args.path,
        line=args.line,
        column=args.column,
        show=args.show,
        timeout=args.timeout,
    )
    if not found:
        return await _missing(ws, args, "at that position")
    texts = [_described_text(item, args.show, args.end_line) for item in found]
    if args.show is None and (newer := found[0].replacement):
        replacements = await describe(ws, newer, path=args.path, timeout=args.timeout)
        texts += [_described_text(item, None, None) for item in replacements if item.name == newer]
    return Reply.of("FOUND", str(len(found)), *share(texts, MAX_BYTES))


TOOL = Tool(
    "lean_lookup",
    "Signature, doc and place of a name or position. path alone: outline, or text with "
    "show=source. context: a theorem's definitions and lemmas.",
    LookupArguments,
    _lookup,
)
