"""The mode `isolate`: each step that fails becomes a `sorry`, and its text stays as a comment.

It checks the text, takes out what fails and checks again, since Lean skips the steps after a
failure. All rewrites are kept against the first text, so a wider one replaces those inside it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

import anyio

from lean_mcp.api.compile import Report, finished
from lean_mcp.api.fixes.failures import Failure, find_failures
from lean_mcp.api.fixes.gaps import Excision, around, excisions, exhausted
from lean_mcp.api.fixes.proofs import Proof, parsed_proof
from lean_mcp.api.fixes.rewrites import Revision, Rewrite, variant
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import ACTIVITY, activity
from lean_mcp.engine.operations.checking import Check
from lean_mcp.engine.results import RunningSyntax
from lean_mcp.engine.source import Source, offset_of

_TACTIC_TIMEOUTS = 6
_LOOK_SECONDS = 0.2
_LINTER = "set_option linter."
"""With `warningAsError` a linter gives errors, but about steps that work. They are left alone."""


async def isolate(ws: Workspace, revision: Revision, *, comments: bool = True) -> None:
    """Leaves a declaration as it is if it does not parse, or if its statement is at fault."""
    await _Isolation(ws, revision, comments).run(failures=True)


async def isolate_endless_steps(ws: Workspace, revision: Revision) -> None:
    """Takes out only the steps that keep Lean from finishing its check."""
    await _Isolation(ws, revision, comments=True).run(failures=False)


class _Isolation:
    def __init__(self, ws: Workspace, revision: Revision, comments: bool) -> None:
        self._ws, self._revision, self._comments = ws, revision, comments
        self._text = revision.source.text
        self._rewrites: list[Rewrite] = []
        """In the order of the text."""
        self._tried: set[tuple[int, int, str]] = set()
        self._left: dict[int, str] = {}
        """The start of each command that it has given up on, with the reason."""
        self._unparsed: set[int] | None = None
        """Where the first check found syntax errors."""
        self._awaited: set[str] = set()
        limit = _TACTIC_TIMEOUTS * ws.settings.tactic_timeout
        self._step_seconds = min(limit, (revision.timeout or ws.settings.timeout) / 4)

    async def run(self, *, failures: bool) -> None:
        revision, checked = self._revision, self._rewrites
        try:
            while True:
                source, before = revision.trial(self._rewrites), self._rewrites
                outcome = await self._check(source)
                if isinstance(outcome, RunningSyntax):
                    if not revision.seconds_left:
                        return
                    await self._take_endless(source, outcome)
                    continue
                found = await find_failures(self._ws, source, outcome.diagnostics, revision.timeout)
                if self._withdraw_unparsed(found):
                    continue
                checked = before
                if failures:
                    self._take_failures(found)
                if self._rewrites == before or not revision.seconds_left:
                    return
        finally:
            for offset, why in self._left.items():
                revision.remark(offset, why)
            if checked:
                revision.adopt(checked)

    async def _check(self, source: Source) -> Report | RunningSyntax:
        """The report, or else the step that has run for too long."""
        part = activity().aside()
        slow: list[RunningSyntax] = []

        scope, watching = anyio.CancelScope(), anyio.CancelScope()

        async def watch() -> None:
            with watching:
                seen, since = part.running, anyio.current_time()
                while (
                    not seen
                    or seen.text in self._awaited
                    or anyio.current_time() - since < self._step_seconds
                ):
                    await anyio.sleep(_LOOK_SECONDS)
                    if part.running != seen:
                        seen, since = part.running, anyio.current_time()
                slow.append(seen)
                scope.cancel()

        token = ACTIVITY.set(part)
        try:
            self._ws.tasks.start(watch)
            with scope:
                reply = await self._ws.engine.call(Check(), source, self._revision.timeout)
                return finished(reply, source.hidden_lines)
        finally:
            watching.cancel()
            ACTIVITY.reset(token)
        return slow[0]

    async def _take_endless(self, source: Source, running: RunningSyntax) -> None:
        """A step that cannot be taken out, such as one in another declaration, is waited for."""
        ws, text = self._ws, source.text
        offset = text.find(running.text, offset_of(text, (running.line, 1)))
        if offset >= 0:
            # Its syntax depends on the commands before it, which a killed worker has lost.
            before = text[: offset_of(text, (running.command, 1))]
            await ws.engine.call(Check(), variant(source, before, "parsed"), self._revision.timeout)
            proof = await parsed_proof(ws, variant(source, text, "parsed"), offset)
            steps = [step for step in proof.steps if step.start == offset]
            same = (step for step in steps if step.stop <= offset + len(running.text))
            step = next(same, None) or next(reversed(proof.steps_at(offset)), None)
            why = f"it did not end in {self._step_seconds:g} s"
            if self._covers(proof) and (chosen := self._choose(around(proof, step, offset), why)):
                self._merge(self._rewrites, [chosen[0]])
                return
        self._awaited.add(running.text)

    def _withdraw_unparsed(self, failures: list[Failure]) -> bool:
        """Takes back a rewrite that has brought a syntax error. Its next form is then tried."""
        places = {self._first(failure.offset) for failure in failures if failure.kind == "syntax"}
        self._unparsed = places if self._unparsed is None else self._unparsed
        if (at := min(places - self._unparsed, default=-1)) >= 0:
            # The parser reports a wrong token at the end of the one before it.
            at = len(self._text) - len(self._text[at:].lstrip())
        before = [rewrite for rewrite in self._rewrites if rewrite.start <= at]
        self._rewrites = [r for r in self._rewrites if not (before and r is before[-1])]
        return bool(before)

    def _take_failures(self, failures: list[Failure]) -> None:
        new: list[Rewrite] = []
        given_up: list[range] = []
        unparsed = [failure.offset for failure in failures if failure.kind == "syntax"]
        others = (f for f in failures if f.kind != "syntax" and _LINTER not in f.error.text)
        for proof, group in groupby(others, key=lambda failure: failure.proof):
            own, first = list(group), self._first(proof.start)
            if first in self._left or not self._covers(proof):
                continue
            if any(proof.start < offset <= proof.next for offset in unparsed):
                self._left[first] = "left as it is, since it does not parse"
            elif chosen := list(self._for_proof(own)):
                new += chosen
            elif proof.theorem:
                self._left[first] = "left as it is, since it fails even with `sorry` as its proof"
                given_up.append(range(first, self._first(proof.stop, end=True) + 1))
            else:
                self._left[first] = "errors stay, since here only a tactic that proves is taken out"
        kept = (r for r in self._rewrites if not any(r.start in span for span in given_up))
        self._merge(kept, new)

    def _for_proof(self, failures: list[Failure]) -> Iterator[Rewrite]:
        """Those that may be a consequence of another wait for the next check."""
        causes = [f for f in failures if f.kind != "statement" and not f.consequence]
        inside = causes or failures[:1]
        inside.sort(key=lambda failure: failure.block.stop if failure.block else failure.offset)
        counts = Counter(failure.step for failure in inside if failure.kind == "step")
        settled = -1
        for failure in inside:
            # Heartbeats count for the whole proof, so every step after this one fails too.
            if exhausted(failure) and settled >= 0:
                return
            if (failure.block.stop if failure.block else failure.offset) <= settled:
                continue
            ways = excisions(failure, counts[failure.step])
            if chosen := self._choose(ways, failure.error.text):
                rewrite, way = chosen
                yield rewrite
                settled = max(settled, way.stop - (way.how == "append"), way.affects_until)
            if exhausted(failure):
                return

    def _covers(self, proof: Proof) -> bool:
        """The scope may be one declaration of a `mutual` block, so a rewrite is tested too."""
        scope, first = self._revision.scope, self._first(proof.start)
        return scope is None or (first <= scope[1] and scope[0] < self._first(proof.stop, end=True))

    def _choose(self, ways: Iterable[Excision], why: str) -> tuple[Rewrite, Excision] | None:
        for way in ways:
            start, stop = self._first(way.start), self._first(way.stop, end=True)
            if start == stop or not self._revision.covers(start):
                continue
            rewrite = _written(self._text, way, start, stop, why, self._comments)
            if (key := (rewrite.start, rewrite.stop, rewrite.text)) not in self._tried:
                self._tried.add(key)
                return rewrite, way
        return None

    def _first(self, offset: int, *, end: bool = False) -> int:
        """An offset in the first text. One in a rewrite goes to its start, or its `end`."""
        shift = 0
        for rewrite in self._rewrites:
            start = rewrite.start + shift
            if offset < start + end:
                break
            if offset < start + len(rewrite.text) + end:
                return rewrite.stop if end else rewrite.start
            shift += len(rewrite.text) - (rewrite.stop - rewrite.start)
        return offset - shift

    def _merge(self, old: Iterable[Rewrite], new: Iterable[Rewrite]) -> None:
        """A new rewrite takes the place of those in it, and of what was added at its end."""
        rewrites = list(old)
        for rewrite in new:
            for other in list(rewrites) if rewrite.start < rewrite.stop else ():
                if rewrite.overlaps(other) or rewrite.start < other.stop <= rewrite.stop:
                    rewrites.remove(other)
                    if other.start == rewrite.stop:  # It may well be needed again.
                        self._tried.discard((other.start, other.stop, other.text))
            rewrites.append(rewrite)
        self._rewrites = sorted(rewrites, key=lambda rewrite: (rewrite.start, rewrite.stop))


def _written(text: str, way: Excision, start: int, stop: int, why: str, comment: bool) -> Rewrite:
    old, new = text[start:stop], way.text
    line_end = end if (end := text.find("\n", stop)) >= 0 else len(text)
    after = text[stop:line_end].strip()
    ends_line = not after or after.startswith("--")
    shown = "a whole proof" if old.split(maxsplit=1)[0] in ("by", ":=") else f"`{_brief(old, 40)}`"
    if way.how == "append":
        added = new.rpartition("\n")[2].strip("; ")
        what = f"`{added}` for what {shown} leaves open"
        return Rewrite(stop, stop, new, what)
    if way.how == "guard":
        what = f"`sorry` for the goals on which {shown} fails: {_brief(why, 80)}"
        return Rewrite(start, stop, f"(first | {f'({old})' if '|' in old else old} | sorry)", what)
    what = f"{f'`sorry` for {shown}' if 'sorry' in new else f'took out {shown}'}: {_brief(why, 80)}"
    if not ends_line and not old.startswith("|"):
        new = new or "skip"
    if comment:
        new = f"{new} {_line_comments(text, start, stop) if ends_line else _block_comment(old)}"
    return Rewrite(start, stop, new.lstrip(), what)


def _brief(text: str, most: int) -> str:
    first = text.strip().partition("\n")[0]
    return first if len(first) <= most else f"{first[: most - 1]}…"


def _line_comments(text: str, start: int, stop: int) -> str:
    """Every line stays where it was."""
    first, *rest = text[start:stop].split("\n")
    margins = (len(line) - len(line.lstrip(" ")) for line in rest if line.strip())
    margin = min([start - text.rfind("\n", 0, start) - 1, *margins])
    later = (
        line if line.strip()[:2] in ("", "--") else f"{line[:margin]}-- {line[margin:]}"
        for line in rest
    )
    return "\n".join([f"-- {first}", *later])


def _block_comment(old: str) -> str:
    """A comment or a string in the text must not end this comment, or open another."""
    return f"/- {old.replace('/-', '/ -').replace('-/', '- /')} -/"
