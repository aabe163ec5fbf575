"""The text of a check of many files: what `lean_compile` answers for a folder."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from lean_mcp.api.project_status import ProjectReport
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, counted, share, size
from lean_mcp.server.replies.report_text import diagnostic_text, shown_notes, tally
from lean_mcp.server.reply import Reply

_NAMED = 12


@dataclass(frozen=True)
class _Item:
    rank: int
    """The lowest are the last to be left out."""
    kind: str
    place: tuple[str, int, int]
    text: str


def project_reply(report: ProjectReport, room: int = MAX_BYTES) -> Reply:
    reports = report.files.values()
    notes = [note for file in reports for note in shown_notes(file)]
    counts = tally(notes, sum(len(file.holes) for file in reports))
    unreached = f", {len(report.unreached)} not reached" if report.unreached else ""
    summary = f"{counted(report.checked, 'file')} checked{unreached}"
    head = f"{report.status} {counts} ({summary})" if counts else f"{report.status} {summary}"
    named = _NAMED if room <= MAX_BYTES else room
    blocked: dict[str, list[str]] = defaultdict(list)
    for name, cause in report.unreached.items():
        blocked[cause].append(name)
    foot = [f"not reached, since {c} fails: {_names(n, named)}" for c, n in blocked.items()]
    foot = [clip("\n".join(foot), room // 4)] if foot else []
    if report.skipped:
        foot.append(f"not checked, since no library has them: {_names(report.skipped, named)}")
    items = sorted(_items(report, verbatim=room > MAX_BYTES), key=lambda item: item.rank)
    room -= size(head) + sum(map(size, foot)) + 1200
    errors = sum(item.rank == 0 for item in items)
    shown = share([item.text for item in items], room, max(120, min(600, room // max(errors, 1))))
    if rest := items[len(shown) :]:
        kinds = Counter(item.kind for item in rest)
        files = [f"{name} ({n})" for name, n in Counter(item.place[0] for item in rest).items()]
        foot.append(
            f"left out: {', '.join(f'{n} {kind}' for kind, n in kinds.items())}, in "
            f"{clip(_names(files, named), 900)}. lean_compile on a file or a folder shows its own."
        )
    ordered = sorted(zip(items, shown, strict=False), key=lambda pair: pair[0].place)
    return Reply(report.status, "\n".join([head, *(text for _, text in ordered), *foot]))


def _items(report: ProjectReport, *, verbatim: bool) -> list[_Item]:
    items = []
    for path, file in report.files.items():
        if file.stopped:
            items.append(_Item(0, "error", (path, 0, 0), f"{path}: stopped {file.stopped}"))
        failing = set()
        for note in shown_notes(file):
            error, owner = note.severity == "error", note.declaration or note.line
            rank = 3 if not error else 2 if owner in failing else 0
            failing |= {owner} if error else set()
            text = diagnostic_text(replace(note, path=path), verbatim=verbatim)
            items.append(_Item(rank, note.severity, (path, note.line, note.column), text))
        for hole in file.holes:
            owner = f" in {hole.declaration}" if hole.declaration else ""
            text = f"{path}:{hole.line}:{hole.column} sorry{owner}"
            items.append(_Item(1, "sorry", (path, hole.line, hole.column), text))
    return items


def _names(names: list[str], most: int) -> str:
    more = f" and {len(names) - most} more" if names[most:] else ""
    return ", ".join(names[:most]) + more
