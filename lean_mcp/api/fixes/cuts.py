"""Takes steps, links and hints out of a proof's text, and keeps its layout and other comments.

A comment goes with a step if it stands right above it, after it on its last line, or inside it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lean_mcp.api.fixes.proof_tree import ItemList, ProofTree, Syntax
from lean_mcp.api.fixes.rewrites import Rewrite, hung


@dataclass(frozen=True)
class ProofCut:
    """One change. Its edits may overlap those of other cuts."""

    what: str
    removed: tuple[Syntax, ...]
    edits: tuple[Rewrite, ...]


def cut_text(text: str, cuts: Iterable[ProofCut], start: int = 0, stop: int | None = None) -> str:
    """The text from `start` to `stop` after the cuts. An edit within another is of no effect."""
    pieces, at, stop = [], start, len(text) if stop is None else stop
    for edit in sorted((e for cut in cuts for e in cut.edits), key=lambda e: (e.start, -e.stop)):
        if at < edit.stop and edit.start < stop:
            pieces += [text[at : edit.start], edit.text]
            at = edit.stop
    return "".join([*pieces, text[at:stop]])


class Cutter:
    """Makes cuts that fit those it has been given so far. Give it later parts of the text first."""

    def __init__(self, tree: ProofTree) -> None:
        self.tree = tree
        self.cuts: list[ProofCut] = []
        self._gone: set[Syntax] = set()
        self._comment_to = {stop: start for start, stop in tree.comments}
        self._comment_from = dict(tree.comments)

    def add(self, cut: ProofCut | None) -> None:
        if cut:
            self.cuts.append(cut)
            self._gone.update(cut.removed)

    def is_gone(self, node: Syntax | None) -> bool:
        while node and node not in self._gone:
            node = node.parent
        return node is not None

    def left(self, nodes: Iterable[Syntax]) -> list[Syntax]:
        return [node for node in nodes if not self.is_gone(node)]

    def tactics(self, anchor: Syntax, cut: ProofCut) -> str:
        """The rest of a block with one more cut, in its own columns."""
        tree, start = self.tree, self._lead(anchor.start)
        stop = tree.block(anchor)[-1].stop
        return " " * tree.column(start) + cut_text(tree.text, [*self.cuts, cut], start, stop)

    def drop_step(self, step: Syntax, what: str) -> ProofCut | None:
        """None for the last one that a block has."""
        left = self.left(self.tree.block(step))
        if step not in left or not left[1:]:
            return None
        last = step is left[-1]
        return ProofCut(
            what, (step,), (self._back(step.start, step) if last else self._forth(step),)
        )

    def drop_link(self, step: Syntax, link: Syntax, what: str) -> ProofCut | None:
        left = self.left(step.links)
        if link not in left or not left[1:]:
            return None
        if link is not step.links[0]:
            return ProofCut(what, (link,), (self._back(_joint(link).start, link),))
        return ProofCut(
            what, (link,), (self._forth(link), _gap(_joint(left[1]).start, left[1].start))
        )

    def drop_items(self, among: ItemList, items: Iterable[Syntax], what: str) -> ProofCut | None:
        left = self.left(among.items)
        going = [item for item in left if item in items]
        staying = [item for item in left if item not in going]
        if not going or not (staying or among.brackets):
            return None
        if not staying and (node := among.brackets):
            return ProofCut(what, tuple(going), (_gap(self._end_before(node.start), node.stop),))
        edits = [
            _gap(item.start, among.items[i + 1].start)
            if item.start < staying[-1].start
            else _gap(among.items[i - 1].stop, item.stop)
            for i, item in enumerate(among.items)
            if item in going
        ]
        for comment in (c for edit in edits for c in self.tree.comments_in(edit.start, edit.stop)):
            before = [item for item in among.items if item.start < comment][-1]
            if before in staying or "\n" in self.tree.text[before.stop : comment]:
                return None  # It is about a hint that stays.
        return ProofCut(what, tuple(going), tuple(edits))

    def replace_rest(self, step: Syntax, tactic: str, what: str) -> ProofCut:
        """A comment at the top of a block may be about all of it, unless it names a tactic."""
        tree = self.tree
        *before, last = rest = tree.rest(step)
        start = self._lead(step.start)
        tactics = {tree.keyword(node) for old in rest for node in old.walk() if node.passes}
        named = tactics.intersection(re.findall(r"\w+", tree.text[start : step.start]))
        if step is tree.block(step)[0] and named <= {"have", tactic}:
            start = step.start
        if before and tree.one_line(last) == tactic:
            return ProofCut(
                what, tuple(before), (_gap(self._lead(step.start), self._lead(last.start)),)
            )
        return ProofCut(what, tuple(rest), (Rewrite(start, self._tail(last), tactic),))

    def replace(self, node: Syntax, tactics: str, what: str) -> ProofCut:
        text = hung(tactics, self.tree.column(node.start))
        return ProofCut(what, (), (Rewrite(node.start, node.stop, text),))

    def unwrap(self, have: Syntax, what: str) -> ProofCut | None:
        """Ends a block with the proof of a `have`, in the place of that and all after it."""
        tree = self.tree
        value, inner, later = tree.value(have), tree.proof_steps(have), tree.rest(have)[1:]
        if value is None or not later:
            return None
        after = _gap(self._tail(have), self._tail(later[-1]))
        if not inner:
            return ProofCut(what, tuple(later), (Rewrite(have.start, value.start, "exact "), after))
        head = _gap(have.start, self._next(value.children[0].stop))
        margins = self._margins(head.stop, after.start, tree.column(have.start), inner[0])
        return ProofCut(what, tuple(later), (head, *margins, after))

    def drop_keyword(self, node: Syntax, what: str) -> ProofCut:
        return ProofCut(what, (), (_gap(node.start, self._next(node.children[0].stop)),))

    def _margins(self, start: int, stop: int, column: int, inner: Syntax) -> Iterator[Rewrite]:
        text, deep = self.tree.text, self.tree.column(inner.start)
        while start := text.find("\n", start, stop) + 1:
            margin = text[start : start + deep]
            if (spaces := len(margin) - len(margin.lstrip(" "))) > column:
                yield _gap(start + column, start + spaces)

    def _forth(self, node: Syntax) -> Rewrite:
        """What follows the node takes its place."""
        stop = self._next(self._tail(node))
        semicolon = self.tree.text.startswith(";", stop)
        return _gap(self._lead(node.start), self._next(stop + 1) if semicolon else stop)

    def _back(self, start: int, node: Syntax) -> Rewrite:
        """What comes before `start` is then at the end."""
        start = self._end_before(self._lead(start))
        semicolon = self.tree.text[start - 1] == ";" and start not in self._comment_to
        return _gap(start - semicolon, self._tail(node))

    def _next(self, offset: int) -> int:
        return len(self.tree.text) - len(self.tree.text[offset:].lstrip())

    def _end_before(self, offset: int) -> int:
        return len(self.tree.text[:offset].rstrip())

    def _lead(self, start: int) -> int:
        """The start of the comments that stand right above a place, in its column."""
        tree = self.tree
        while (above := self._comment_to.get(end := self._end_before(start))) is not None:
            if tree.text.count("\n", end, start) != 1 or tree.column(above) != tree.column(start):
                break
            start = above
        return start

    def _tail(self, node: Syntax) -> int:
        """The end of the comments after a node, on its last line or indented under it."""
        tree, stop = self.tree, node.stop
        while (below := self._next(stop)) in self._comment_from:
            if "\n" in tree.text[stop:below] and tree.column(below) <= tree.column(node.start):
                break
            stop = self._comment_from[below]
        return stop


def _gap(start: int, stop: int) -> Rewrite:
    return Rewrite(start, stop, "")


def _joint(link: Syntax) -> Syntax:
    """The `<;>` before a link."""
    assert link.parent
    return link.parent.children[1]
