"""The text of a check: what `lean_compile`, `lean_edit` and `lean_run` answer."""

from collections import Counter
from itertools import pairwise

from lean_mcp.api.compile import Report
from lean_mcp.api.profile import Profile, Timing
from lean_mcp.engine.results import Diagnostic, Hole
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, counted, hanging, indented, share, size
from lean_mcp.server.replies.goal_text import folded
from lean_mcp.server.reply import Reply

# What follows these is advice to silence a linter, or pages that an editor shows folded.
_TAILS = ("\n\nNote: This linter can be disabled", "\n[grind] Goal diagnostics")


def trimmed(message: str) -> str:
    """A message of Lean's, without what only makes sense in an editor."""
    for tail in _TAILS:
        message = message.partition(tail)[0]
    return message.replace("[apply] ", "")


def diagnostic_text(note: Diagnostic) -> str:
    place = f"{note.path}:" if note.path else ""
    owner = f" in {note.declaration}" if note.declaration and note.severity == "error" else ""
    text = "\n".join([trimmed(note.text), *note.hints])
    return hanging(f"{place}{note.line}:{note.column} {note.severity}{owner}: ", text)


def _hole_text(hole: Hole, previous: Hole | None) -> str:
    owner = f" in {hole.declaration}" if hole.declaration else ""
    head = f"{hole.line}:{hole.column} sorry{owner}"
    if not hole.goal:
        return f"{head} (left by a tactic or term, not written out)"
    goal = hole.goal
    if previous and previous.state and previous.declaration == hole.declaration:
        goal = folded(goal, previous.goal, f"in {previous.state}")
    return f"{head}{f' [{hole.state}]' if hole.state else ''}\n{indented(goal)}"


def _profile_text(profile: Profile) -> str:
    def rows(title: str, timings: list[Timing]) -> list[str]:
        lines = [f"  {t.milliseconds:.0f} ms line {t.line}: {clip(t.what, 100)}" for t in timings]
        return [title, *lines] if lines else []

    if profile.stopped:
        return f"no profile: stopped {profile.stopped}"
    return "\n".join(
        rows("slowest declarations", profile.declarations)
        + rows("slowest tactics", profile.tactics)
    )


def _place(item: Diagnostic | Hole) -> tuple[bool, str, int, int]:
    """Those in imports come first."""
    path = item.path if isinstance(item, Diagnostic) else None
    return not path, path or "", item.line, item.column


def report_reply(report: Report) -> Reply:
    return Reply(report.status, report_text(report))


def shown_notes(report: Report) -> list[Diagnostic]:
    """Each `sorry` is listed in the place of Lean's warning about it."""
    return [n for n in report.diagnostics if not (n.sorry and n.severity == "warning")]


def tally(notes: list[Diagnostic], holes: int) -> str:
    found = Counter(note.severity for note in notes)
    nouns = (
        (found["error"], "error", None),
        (holes, "sorry", "sorry"),
        (found["warning"], "warning", None),
    )
    return ", ".join(counted(*noun) for noun in nouns if noun[0])


def rests_on_text(rests_on: dict[str, str]) -> str:
    users: dict[str, list[str]] = {}
    for name, through in rests_on.items():
        users.setdefault(through, []).append(name)
    listed = "; ".join(f"{', '.join(names)} (uses {through})" for through, names in users.items())
    return clip(f"rests on sorry: {listed}", 600)


def report_text(report: Report, room: int = MAX_BYTES) -> str:
    notes = shown_notes(report)
    summary = tally(notes, len(report.holes))
    if report.stopped:
        summary = clip(report.stopped, 1500) + (f"\nso far: {summary}" if summary else "")
    head = " ".join(filter(None, [report.status, summary, report.state and f"[{report.state}]"]))
    foot = [_profile_text(report.profile)] if report.profile else []
    if report.rests_on:
        foot.append(rests_on_text(report.rests_on))
    if names := report.unproved_context:
        foot.append(clip(f"not proved in the context: {', '.join(names)}", 300))

    # What matters most comes first here, and is the last to be left out.
    first: list[Diagnostic | Hole] = []
    later: list[Diagnostic | Hole] = []
    failing = set()
    for note in sorted(notes, key=lambda note: note.severity != "error"):
        owner = (note.path, note.declaration or note.line)
        (first if note.severity == "error" and owner not in failing else later).append(note)
        failing.add(owner)
    items = [*first, *report.holes, *later]
    texts = [
        diagnostic_text(item)
        if isinstance(item, Diagnostic)
        else _hole_text(item, before if isinstance(before, Hole) else None)
        for before, item in pairwise([None, *items])
        if item
    ]
    room -= size(head) + sum(map(size, foot)) + 400
    least = max(100, min(600, room // max(len(first) + len(report.holes), 1)))
    shown = share(texts, room, least)
    if rest := items[len(shown) :]:
        kinds = Counter("sorry" if isinstance(item, Hole) else item.severity for item in rest)
        lines = sorted({item.line for item in rest})
        foot.append(
            f"left out: {', '.join(f'{n} {kind}' for kind, n in kinds.items())}, on lines "
            f"{' '.join(map(str, lines[:20]))}{' …' if lines[20:] else ''}. "
            "lean_goals shows a line's messages."
        )
    ordered = sorted(zip(items, shown, strict=False), key=lambda pair: _place(pair[0]))
    return "\n".join([head, *(text for _, text in ordered), *foot])
