"""A theorem's body as Lean parsed it, with what each tactic did in one rehearsal."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from itertools import pairwise

from lean_mcp.api.tokens import tokens
from lean_mcp.engine.operations.rehearsing import ParsedNode, RehearsedRun, TacticPass

_TACTIC = "Lean.Parser.Tactic."
_BLOCKS = (f"{_TACTIC}tacticSeq1Indented", f"{_TACTIC}tacticSeqBracketed")
_CHAIN = f"{_TACTIC}tactic_<;>_"
_HINTS = ("null", f"{_TACTIC}simpArgs", f"{_TACTIC}dsimpArgs")
_LOCATIONS = f"{_TACTIC}locationHyp"
_SORRIES = (f"{_TACTIC}tacticSorry", f"{_TACTIC}tacticAdmit", f"{_TACTIC}tacticStop_")


@dataclass(eq=False)
class Syntax:
    """Offsets are characters of the body."""

    kind: str
    start: int
    stop: int
    passes: list[TacticPass]
    parent: "Syntax | None" = None
    children: "list[Syntax]" = field(default_factory=list)

    def walk(self) -> "Iterator[Syntax]":
        """Itself and all below it, in the order of the text."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    def holds(self, other: "Syntax") -> bool:
        return self.start <= other.start and other.stop <= self.stop

    @property
    def items(self) -> "list[Syntax]":
        """Its children, without keywords and separators."""
        return [child for child in self.children if child.kind]

    @property
    def steps(self) -> "list[Syntax]":
        """Empty unless it is a block of tactics."""
        return [s for part in self.items for s in part.items] if self.kind in _BLOCKS else []

    @property
    def links(self) -> "list[Syntax]":
        """`a`, `b` and `c` for `a <;> b <;> c`. Any other tactic is its own one link."""
        found, node = [], self
        while node.kind == _CHAIN:
            found.append(node.children[2])
            node = node.children[0]
        return [node, *reversed(found)]

    @property
    def once(self) -> TacticPass | None:
        """Its one run, if it ran once and succeeded."""
        return self.passes[0] if [p.after is None for p in self.passes] == [False] else None

    @property
    def cost(self) -> int:
        return sum(run.heartbeats for run in self.passes)


@dataclass(frozen=True)
class ItemList:
    """The hints of a tactic, as in `simp [a, b]`, or its places, as in `at h k`."""

    items: list[Syntax]
    brackets: Syntax | None
    """With these, it may go altogether."""


class ProofTree:
    def __init__(self, text: str, run: RehearsedRun, warned: Set[tuple[int, int]]) -> None:
        self.text = text
        self.warned = warned
        """The start and stop of each warning."""
        self.run = run
        self.root = _converted(text, run)
        nodes = list(self.root.walk())
        self.leaves = [node for node in nodes if not node.children]
        self._starts = [leaf.start for leaf in self.leaves]
        self._block = {step: node.steps for node in nodes for step in node.steps}
        self.comments = [
            (before.stop + token.start, before.stop + token.stop)
            for before, after in pairwise(self.leaves)
            for token in tokens(text[before.stop : after.start])
        ]
        self.sorries = [n for n in nodes if n.kind in (*_SORRIES, "Lean.Parser.Term.sorry")]
        self.helpers = sum(n.kind == "Lean.Parser.Term.letRecDecl" for n in nodes)
        """How many constants its `let rec`s declare. Another file may cite them."""
        self.steps = [n for n in nodes if n in self._block and not self._awaits_proof(n)]
        """Those that may change. What comes before a `sorry` may be meant for its proof."""

    def _awaits_proof(self, step: Syntax) -> bool:
        stop = self.block(step)[-1].stop
        return any(step.start < hole.stop and hole.start < stop for hole in self.sorries)

    def source(self, node: Syntax) -> str:
        return self.text[node.start : node.stop]

    def tokens(self, start: int, stop: int) -> list[Syntax]:
        return self.leaves[bisect_left(self._starts, start) : bisect_left(self._starts, stop)]

    def comments_in(self, start: int, stop: int) -> list[int]:
        return [first for first, _ in self.comments if start <= first < stop]

    def words(self, node: Syntax) -> list[str]:
        return [self.source(leaf) for leaf in self.tokens(node.start, node.stop)]

    def keyword(self, node: Syntax) -> str:
        return self.source(self.leaves[bisect_left(self._starts, node.start)])

    def one_line(self, node: Syntax) -> str:
        """Its text without comments and line breaks."""
        pairs = pairwise(self.tokens(node.start, node.stop))
        return self.keyword(node) + "".join(
            " " * (a.stop < b.start) + self.source(b) for a, b in pairs
        )

    def column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1

    def block(self, step: Syntax) -> list[Syntax]:
        return self._block[step]

    def rest(self, step: Syntax) -> list[Syntax]:
        """The step, and those after it in its block."""
        block = self._block[step]
        return block[block.index(step) :]

    def size(self, steps: list[Syntax]) -> int:
        """In tokens."""
        return len(self.tokens(steps[0].start, steps[-1].stop))

    def anchor(self, node: Syntax | None) -> Syntax | None:
        """The nearest step, at a node or before it, from which a block proves exactly one goal.

        A change at the node can be tried by running only the rest of that block. After a `sorry`
        there is none, as a shorter proof there might rest on what is not proved.
        """
        while node:
            block = self._block.get(node, [])
            runs = [run for step in block if (run := step.once)]
            if block and len(runs) == len(block) and runs[-1].after == 0:
                if any(hole.start < block[-1].stop for hole in self.sorries):
                    return None
                for i in range(block.index(node), -1, -1):
                    if runs[i].before == 1:
                        return block[i]
            node = node.parent
        return None

    def lists(self, step: Syntax) -> list[ItemList]:
        """Those of the step itself, and not of the blocks in it."""
        found, pending = [], [step]
        while pending:
            node = pending.pop()
            parts = node.children
            if node.kind == _LOCATIONS:
                found.append(ItemList(parts[0].items, None))
            elif node.kind in _HINTS and len(parts) == 3 and self.source(parts[0]) == "[":
                found.append(ItemList(parts[1].items, node))
            elif node.kind not in _BLOCKS:
                pending += parts
        return found

    def fact(self, step: Syntax) -> str | None:
        """The name that a `have` binds."""
        words = self.words(step)
        if words[0] != "have" or step.links[1:]:
            return None
        return words[1] if self.tokens(step.start, step.stop)[1].kind == "ident" else "this"

    def value(self, step: Syntax) -> Syntax | None:
        """The term after the `:=` of a `have`."""
        for node in step.walk() if self.fact(step) else ():
            parts = node.children
            if node.stop == step.stop and parts[1:] and self.source(parts[-2]) == ":=":
                return parts[-1]
        return None

    def proof_steps(self, step: Syntax) -> list[Syntax]:
        """The steps after the `:= by` of a `have`."""
        value = self.value(step)
        inside = value.walk() if value and self.keyword(value) == "by" else ()
        return next((node.steps for node in inside if node.steps), [])

    def mentions(self, step: Syntax) -> list[Syntax]:
        """Where later steps name the fact of a `have`, until another `have` takes its name."""
        name = self.fact(step)

        def among(nodes: list[Syntax]) -> Iterator[Syntax]:
            for node in nodes:
                if node in self._block and self.fact(node) == name:
                    own = self.tokens(node.start, node.stop)[1]
                    yield from (found for found in among(node.children) if found is not own)
                    return
                if not node.children and self.source(node).partition(".")[0] == name:
                    yield node
                yield from among(node.children)

        return list(among(self.rest(step)[1:]))


def _converted(text: str, run: RehearsedRun) -> Syntax:
    offsets = [i for i, char in enumerate(text) for _ in char.encode()] + [len(text)]
    passes = defaultdict(list)
    for found in run.passes:
        passes[found.start, found.stop].append(found)

    def node(parsed: ParsedNode, parent: Syntax | None) -> Syntax:
        own = passes.get((parsed.start, parsed.stop), [])
        return Syntax(parsed.kind, offsets[parsed.start], offsets[parsed.stop], own, parent)

    root = node(run.tree, None)
    pending = [(root, run.tree)]
    while pending:
        parent, parsed = pending.pop()
        parent.children = [node(child, parent) for child in parsed.children]
        pending += zip(parent.children, parsed.children, strict=True)
    return root
