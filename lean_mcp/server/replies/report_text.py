"""The text of a check: what `lean_compile`, `lean_edit` and `lean_run` answer."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from lean_mcp.api.compile import Report
from lean_mcp.api.explanations import Explanation, by_urgency
from lean_mcp.api.fixes.quick import QuickFix
from lean_mcp.api.profile import Profile, Timing
from lean_mcp.engine.results import Diagnostic, Hole
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, counted, hanging, indented, share, size
from lean_mcp.server.replies.goal_text import GoalTrail, has_goal
from lean_mcp.server.replies.message_text import difference_text, trimmed, without_advice
from lean_mcp.server.reply import Reply

_Item = Diagnostic | Hole
_MOST_GOALS = 2


def _message(note: Diagnostic, verbatim: bool) -> str:
    if verbatim or (note.severity == "info" and not note.text.startswith("Try this")):
        return trimmed(note.text)
    return "\n".join([without_advice(note.text), difference_text(note.text)])


def _heading(note: Diagnostic) -> str:
    place = f"{note.path}:" if note.path else ""
    owner = f" in {note.declaration}" if note.declaration and note.severity == "error" else ""
    return f"{place}{note.line}:{note.column} {note.severity}{owner}: "


def diagnostic_text(note: Diagnostic, *, verbatim: bool = False) -> str:
    return hanging(_heading(note), "\n".join([_message(note, verbatim), *note.hints]))


def _error_text(note: Diagnostic, times: int, explanation: Explanation, trail: GoalTrail) -> str:
    text = _message(note, verbatim=False)
    goals = () if has_goal(text) else explanation.goals
    remarks = [f"({times} times here)"] if times > 1 else []
    if goals[1:]:
        remarks.append(f"the step ran on {len(goals)} goals, starting with:")
    text = "\n\n".join([text, *note.hints, *remarks, *goals[:_MOST_GOALS]])
    name = f"in {explanation.state}" if explanation.state else f"at {note.line}:{note.column}"
    return hanging(_heading(note), trail.folded_within(text, name))


def _hole_text(hole: Hole, trail: GoalTrail) -> str:
    owner = f" in {hole.declaration}" if hole.declaration else ""
    head = f"{hole.line}:{hole.column} sorry{owner}"
    if not hole.goal:
        return f"{head} (left by a tactic or term, not written out)"
    if not hole.state:
        return f"{head}\n{indented(hole.goal)}"
    return f"{head} [{hole.state}]\n{indented(trail.folded_within(hole.goal, f'in {hole.state}'))}"


def _unchecked_text(lines: tuple[int, int] | None, error: Diagnostic) -> str:
    if lines is None:
        return ""
    first, last = lines
    listed = f"lines {first}-{last}" if first < last else f"line {first}"
    return f"\n  not checked: {'the rest of ' if first == error.line else ''}{listed}"


def _fix_text(fix: QuickFix | None) -> str:
    """Its JSON is the arguments of `lean_edit`, but for the path."""
    if fix is None:
        return ""
    arguments = {"old": fix.old, "new": fix.new} | ({"line": fix.line} if fix.line else {})
    then = fix.then and clip(fix.then.text.partition("\n")[0].rstrip(":"), 120)
    remarks = (
        len(fix.failures) > 1 and f"for {len(fix.failures)} errors",
        fix.restates and "changes what is stated",
        fix.then and f"then line {fix.then.line} fails: {then}",
    )
    said = "; ".join(remark for remark in remarks if remark)
    return f"\n  fix{f' ({said})' if said else ''}: {json.dumps(arguments, ensure_ascii=False)}"


def _lines_text(items: Iterable[_Item]) -> str:
    lines = sorted({item.line for item in items})
    listed = " ".join(map(str, lines[:20]))
    return f"line{'s' if lines[1:] else ''} {listed}{' …' if lines[20:] else ''}"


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
    """With more room than a tool has, as in a shell, Lean's messages keep their advice."""
    return ReportText(report, {}, room=room).text


class ReportText:
    """Errors come first, in Lean's order, which has a cause before what follows from it.

    Then come sorries and printed output, and then the warnings. What is `repeated` is only counted.
    """

    def __init__(
        self,
        report: Report,
        explanations: Mapping[Diagnostic, Explanation],
        repeated: Collection[_Item] = (),
        room: int = MAX_BYTES,
    ) -> None:
        self._explanations, self._verbatim = explanations, room > MAX_BYTES
        notes = shown_notes(report)
        head, foot = _head(report, notes), _foot(report, repeated)
        errors = sorted((n for n in notes if n.severity == "error"), key=lambda n: not n.path)
        # After `<;>`, one step can fail in the same words on hundreds of goals.
        self._times = Counter(errors)
        errors = errors if self._verbatim else list(self._times)
        known = set(map(id, repeated))
        others = [note for note in notes if note.severity != "error" and id(note) not in known]
        holes = [hole for hole in report.holes if id(hole) not in known]
        first, later = by_urgency(errors)
        # What matters most comes first here, and is the last to be left out.
        items: list[_Item] = [*first, *holes, *later, *others]
        room -= size(head) + sum(map(size, foot)) + 400
        least = max(100, min(600, room // max(len(first) + len(holes), 1)))
        endings = self._endings(items, room // 3)
        texts = share(self._texts(items), room - size("".join(endings)), least)
        self.left_out = items[len(texts) :]
        if rest := self.left_out:
            kinds = Counter("sorry" if isinstance(item, Hole) else item.severity for item in rest)
            foot.append(
                f"left out: {', '.join(f'{n} {kind}' for kind, n in kinds.items())}, on "
                f"{_lines_text(rest)}. lean_goals shows a line's messages."
            )
        turns = {id(error): turn for turn, error in enumerate(errors)}

        def place(item: _Item) -> tuple[int, bool, int, int]:
            warning = isinstance(item, Diagnostic) and item.severity == "warning"
            return turns.get(id(item), len(turns)), warning, item.line, item.column

        order = sorted(range(len(texts)), key=lambda i: place(items[i]))
        self.text = "\n".join([head, *(texts[i] + endings[i] for i in order), *foot])

    def _texts(self, items: list[_Item]) -> list[str]:
        """A goal is folded against one that is before it, both here and in the reply."""
        of_errors: dict[object, GoalTrail] = {}
        of_holes: dict[object, GoalTrail] = {}
        texts = []
        for item in items:
            if isinstance(item, Hole):
                start = of_errors.get((None, item.declaration or item.line), GoalTrail())
                trail = of_holes.setdefault(item.declaration, start.copy())
                texts.append(_hole_text(item, trail))
            elif item.severity == "error" and not self._verbatim:
                owner = (item.path, item.declaration or item.line)
                trail = of_errors.setdefault(owner, GoalTrail())
                explanation = self._explanations.get(item, Explanation())
                texts.append(_error_text(item, self._times[item], explanation, trail))
            else:
                texts.append(diagnostic_text(item, verbatim=self._verbatim))
        return texts

    def _endings(self, items: list[_Item], room: int) -> list[str]:
        """The lines after each item that are shown whole or not at all."""
        endings = []
        for item in items:
            ending = ""
            if isinstance(item, Diagnostic) and (explanation := self._explanations.get(item)):
                state = f"\n  state [{explanation.state}]" if explanation.state else ""
                unchecked = _unchecked_text(explanation.unchecked, item)
                for line in (state, unchecked, _fix_text(explanation.fix)):
                    if size(line) <= room:
                        ending, room = ending + line, room - size(line)
            endings.append(ending)
        return endings


def _head(report: Report, notes: list[Diagnostic]) -> str:
    summary = tally(notes, len(report.holes))
    if report.stopped:
        summary = clip(report.stopped, 1500) + (f"\nso far: {summary}" if summary else "")
    return " ".join(filter(None, [report.status, summary, report.state and f"[{report.state}]"]))


def _foot(report: Report, repeated: Collection[_Item]) -> list[str]:
    foot = []
    if holes := [item for item in repeated if isinstance(item, Hole)]:
        foot.append(
            f"{len(holes)} sorry as before, on {_lines_text(holes)}. lean_compile lists them."
        )
    if notes := [item for item in repeated if not isinstance(item, Hole)]:
        foot.append(f"{counted(len(notes), 'warning')} as before, on {_lines_text(notes)}")
    if report.profile:
        foot.append(_profile_text(report.profile))
    if report.rests_on:
        foot.append(rests_on_text(report.rests_on))
    if names := report.unproved_context:
        foot.append(clip(f"not proved in the context: {', '.join(names)}", 300))
    return foot
