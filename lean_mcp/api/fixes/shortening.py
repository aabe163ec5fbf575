"""Makes one theorem's proof shorter, in rounds. Each round proposes cuts, and then compiles them.

A proposal costs only a run of the rest of its block, from a state that Lean has kept.
"""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import anyio

from lean_mcp.api.fixes.cuts import Cutter, ProofCut, cut_text
from lean_mcp.api.fixes.dead_steps import DEAD, HINT, IDLE, dead_steps, on_purpose, without_fact
from lean_mcp.api.fixes.proof_tree import ProofTree, Syntax
from lean_mcp.api.fixes.rehearsal import Rehearsal, as_good
from lean_mcp.engine.operations.racing import Move
from lean_mcp.engine.results import Stopped

BLOCK, PIN = "shortened block", "pinned simp"

_FIRST_CLOSERS = ("omega", "grind")
_MORE_CLOSERS = ("rfl", "decide", "positivity", "ring", "norm_num", "linarith", "simp_all")
_LAST_CLOSERS = ("nlinarith", "aesop")
_BULLETS = ("·", ".", "case", "next")
_MOST_OWN_CLOSERS = 4
_LEAST_GAIN = 6
"""The tokens that a tactic must save if the author did not choose it."""
_CLOSER_HEARTBEATS = 2000
_SPARE_HEARTBEATS = 20
_MOST_ATTEMPTS = 10
_WIDTH = 100

_Proposal = Callable[[], ProofCut | None]


class Shortener:
    """`tree` is at all times a proof that has compiled, and is as good as the first."""

    def __init__(
        self, rehearsal: Rehearsal, tree: ProofTree, run_seconds: float, deadline: float
    ) -> None:
        self.tree = tree
        self.counts: Counter[str] = Counter()
        self.finished = False
        self._rehearsal = rehearsal
        self._first = tree.run
        self._run_seconds = run_seconds
        self._deadline = deadline
        self._failed: set[tuple[int, str]] = set()
        """Tactics that did not close a goal, by its hash."""
        self._refused: set[tuple[str, ...]] = set()

    async def shorten(self) -> None:
        """The rounds that save most for their time come first."""
        everything = (*_FIRST_CLOSERS, *_MORE_CLOSERS)
        with suppress(Stopped):
            await self._close(_FIRST_CLOSERS, most=1)
            await self._prune()
            await self._close(_FIRST_CLOSERS)
            await self._drop(self._step_proposals)
            await self._close(everything)
            await self._drop(self._detail_proposals)
            await self._close((*everything, *_LAST_CLOSERS))
            await self._drop(self._step_proposals)
            await self._pin()
            self.finished = self._seconds > 0

    @property
    def _seconds(self) -> float:
        """What is left for proposals, with time kept to compile them, and then the file."""
        return self._deadline - anyio.current_time() - 2 * self._run_seconds

    def _allowance(self, anchor: Syntax) -> int:
        """The heartbeats that the rest of a block may take: its own, and some of those saved."""
        saved = self._first.heartbeats - self.tree.run.heartbeats
        return sum(step.cost for step in self.tree.rest(anchor)) + saved // 3 + _SPARE_HEARTBEATS

    async def _prune(self) -> None:
        """Until something is kept, there is nothing to lose by running late."""
        while self._seconds > 0 or not (self.counts or anyio.current_time() > self._deadline):
            cuts = [cut for cut in dead_steps(self.tree) if self._key(cut) not in self._refused]
            if not await self._keep(sorted(cuts, key=lambda cut: cut.what != IDLE)):
                return

    async def _close(self, closers: tuple[str, ...], most: int | None = None) -> None:
        """Puts one tactic in the place of the rest of a block. The longest come first."""
        tree, cutter, replaced = self.tree, Cutter(self.tree), list[Syntax]()
        plain = (
            s for s in tree.steps if tree.keyword(s) not in _BULLETS and not on_purpose(tree, s)
        )
        anchors = [step for step in plain if tree.anchor(step) is step]
        if "Classical.choice" not in self._first.axioms:
            closers = tuple(tactic for tactic in closers if tactic != "grind")  # It would add that.
        for step in sorted(anchors, key=lambda step: -tree.size(tree.rest(step)))[:most]:
            if any(old.holds(step) for old in replaced) or self._seconds <= 0:
                continue
            moves = self._closers(step, closers)
            cuts = [cutter.replace_rest(step, move.tactic, BLOCK) for move in moves]
            if (won := await self._first_to_close(step, moves, cuts)) is not None:
                cutter.add(cuts[won])
                replaced += tree.rest(step)
        if await self._keep(cutter.cuts):
            await self._prune()

    def _closers(self, step: Syntax, listed: tuple[str, ...]) -> list[Move]:
        """The shortest first. The block's own come before others of their length."""
        tree, allowed = self.tree, self._allowance(step)
        rest = tree.rest(step)
        size, usual = tree.size(rest), max(_CLOSER_HEARTBEATS, sum(s.cost for s in rest) // 4)
        own: dict[str, tuple[int, int]] = {}
        for later in reversed([s for s in tree.steps if step.start <= s.start < rest[-1].stop]):
            for node in (later, *later.links[1:]):
                closes = any(run.after == 0 for run in node.passes)
                plain = not any(inner.steps[1:] for inner in node.walk())
                if closes and plain and len(own) < _MOST_OWN_CLOSERS:
                    own.setdefault(tree.one_line(node), (tree.size([node]), 2 * node.cost + 200))
        others = {tactic: (1, usual) for tactic in listed if size > _LEAST_GAIN}
        ranked = sorted((own | others).items(), key=lambda pair: pair[1][0])
        return [Move(t, min(limit, allowed)) for t, (length, limit) in ranked if length < size]

    async def _drop(self, proposals: Callable[[Cutter, Syntax], Iterator[_Proposal]]) -> None:
        """From the end backwards, so that each trial holds all the cuts that it could affect."""
        tree, cutter = self.tree, Cutter(self.tree)
        for step in reversed(tree.steps):
            anchor = tree.anchor(step)
            pending = list(proposals(cutter, step)) if anchor and step.passes else []
            while anchor and pending and self._seconds > 0:
                made = [(proposal, cut) for proposal in pending if (cut := proposal())]
                cuts, limit = [cut for _, cut in made], self._allowance(anchor)
                moves = [Move(cutter.tactics(anchor, cut), limit) for cut in cuts]
                if (won := await self._first_to_close(anchor, moves, cuts)) is None:
                    break
                cutter.add(cuts[won])
                pending = [proposal for proposal, _ in made[won + 1 :]]
        if await self._keep(cutter.cuts):
            await self._prune()

    def _step_proposals(self, cutter: Cutter, step: Syntax) -> Iterator[_Proposal]:
        tree = cutter.tree
        if tree.fact(step):
            yield partial(without_fact, cutter, step)
        elif not on_purpose(tree, step) and step.passes[0].after:
            yield partial(cutter.drop_step, step, DEAD)
        for link in reversed(step.links[:-1]):
            yield partial(cutter.drop_link, step, link, DEAD)

    def _detail_proposals(self, cutter: Cutter, step: Syntax) -> Iterator[_Proposal]:
        for among in cutter.tree.lists(step):
            if among.items[1:]:
                yield partial(cutter.drop_items, among, among.items, HINT)
            for item in reversed(among.items):
                yield partial(cutter.drop_items, among, [item], HINT)

    async def _pin(self) -> None:
        """Gives a `simp` that leaves its goal open the lemmas that it used."""
        tree, cutter = self.tree, Cutter(self.tree)
        for step in tree.steps:
            words, run = tree.words(step), step.once
            loose = words[0] == "simp" and "only" not in words and not step.links[1:]
            midway = run and run.after == run.before and tree.rest(step)[1:]
            if (
                loose
                and midway
                and not tree.comments_in(step.start, step.stop)
                and self._seconds > 0
            ):
                asking = Move(f"simp?{tree.one_line(step)[4:]}", 2 * step.cost + _CLOSER_HEARTBEATS)
                (finish,) = await self._rehearsal.race(tree, step, [asking], self._seconds)
                if finish and (pinned := finish.opener.suggestion):
                    width = max(_WIDTH - tree.column(step.start), _WIDTH // 2)
                    cutter.add(cutter.replace(step, _wrapped(pinned, width), PIN))
        await self._keep(cutter.cuts)

    async def _first_to_close(
        self, anchor: Syntax, moves: list[Move], cuts: list[ProofCut]
    ) -> int | None:
        """The index of the first move that closes the goal before a step."""
        goal = anchor.passes[0].goal
        new = [
            i
            for i, move in enumerate(moves)
            if (goal, move.tactic) not in self._failed and self._key(cuts[i]) not in self._refused
        ]
        if not new:
            return None
        finishes = await self._rehearsal.race(
            self.tree, anchor, [moves[i] for i in new], self._seconds
        )
        for i, finish in zip(new, finishes, strict=True):
            if finish and finish.won:
                return i
            self._failed.add((goal, moves[i].tactic))
        return None

    def _key(self, cut: ProofCut) -> tuple[str, ...]:
        """The same for the same cut in a later round."""
        return tuple(f"{self.tree.text[e.start : e.stop].strip()} {e.text}" for e in cut.edits)

    async def _keep(self, cuts: list[ProofCut]) -> bool:
        """Compiles the theorem with the cuts, or else with as many as it finds by halving."""
        old, kept, groups = self.tree, list[ProofCut](), [cuts] if cuts else []
        keys = {cut: self._key(cut) for cut in cuts}
        for attempt in range(_MOST_ATTEMPTS):
            if not groups or (attempt and self._seconds <= 0):
                break
            group, began = groups.pop(), anyio.current_time()
            timeout = max(self._seconds, 0) + 1.5 * self._run_seconds + 1
            text = cut_text(old.text, kept + group)
            new = await self._rehearsal.run(text, timeout, self._first.heartbeats + 1)
            if new and new.helpers == old.helpers and as_good(new.run, self._first):
                self.tree, self._run_seconds = new, anyio.current_time() - began
                self.counts.update(cut.what for cut in group)
                kept += group
            elif half := len(group) // 2:
                groups += [group[half:], group[:half]]
            else:
                self._refused.add(keys[group[0]])
        return bool(kept)


def _wrapped(tactic: str, width: int) -> str:
    flat = " ".join(tactic.split())
    return textwrap.fill(
        flat, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
