"""Where a text's commands, declarations and `sorry`s are, pieced together from Lean's own parse.

The protocol has no syntax tree. Folding ranges and symbols give the lines of each command, and
semantic tokens give every keyword. Commands that share a line count as one.
"""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass

from lean_mcp.engine.fallback.connection import Json
from lean_mcp.engine.fallback.view import ServerView

DECLARING = {
    *("theorem", "lemma", "def", "abbrev", "example", "instance", "axiom", "opaque"),
    *("structure", "class", "inductive"),
}
# The protocol does not give Lean's table of tokens. These are the common first words.
_COMMANDS = DECLARING | {
    *("@[", "private", "protected", "public", "meta", "noncomputable", "unsafe", "partial"),
    *("nonrec", "local", "scoped", "mutual", "namespace", "section", "end", "open", "export"),
    *("variable", "universe", "include", "omit", "set_option", "attribute", "deriving", "alias"),
    *("notation", "infix", "infixl", "infixr", "prefix", "postfix", "syntax", "declare_syntax_cat"),
    *("macro", "macro_rules", "elab", "elab_rules", "initialize", "builtin_initialize", "run_cmd"),
    *("simproc", "dsimproc", "grind_pattern", "seal", "unseal", "coinductive", "import"),
    *("#check", "#eval", "#print", "#reduce", "#synth", "#guard", "#guard_msgs", "#exit"),
}
TACTICS = (
    *("by", "sorry", "fun", "calc", "show", "have", "let", "match", "do", "if", "exact", "apply"),
    *("refine", "intro", "cases", "induction", "constructor", "obtain", "rw", "simp", "omega"),
    *("decide", "rfl", "trivial", "skip", "unfold", "grind"),
)
_KEYWORD, _SORRY_LIKE = 0, 23  # Places in the legend, which only the watchdog sends.
_NAMESPACE = 3
_NEXT_WORD = re.compile(r"\s+([^\s:({\[⦃]*)")


@dataclass(frozen=True)
class Head:
    """A declaration's keyword, and its full name if it has one."""

    at: int
    word: str
    name: str


@dataclass(frozen=True)
class Sorry:
    start: int
    stop: int
    goal: str | None
    """Only a term comes with its goal. None is a tactic."""


def symbols(tree: list[Json], *, scopes: bool = False) -> Iterator[Json]:
    """The declarations, or the namespaces and sections."""
    for symbol in tree:
        if (symbol["kind"] == _NAMESPACE) == scopes:
            yield symbol
        yield from symbols(symbol.get("children") or [], scopes=scopes)


class Structure:
    def __init__(
        self, view: ServerView, tree: list[Json], folds: list[Json], tokens: list[int]
    ) -> None:
        """Use `of`."""
        self.view = view
        self.keywords = dict(self._keywords(tokens))
        self._extents = [view.extent(symbol["range"]) for symbol in symbols(tree)]
        scopes = {symbol["range"]["start"]["line"] for symbol in symbols(tree, scopes=True)}
        self._scopes = [(*view.extent(s["range"]), s["name"]) for s in symbols(tree, scopes=True)]
        spans = [
            (fold["startLine"] + 1, fold["endLine"] + 1)
            for fold in folds
            if fold["startLine"] not in scopes and fold.get("kind") != "imports"
        ]
        spans += [(view.place(start)[0], view.place(stop)[0]) for start, stop in self._extents]
        spans += [(view.place(at)[0],) * 2 for at in self.keywords]
        self.spans: list[tuple[int, int]] = []
        """The first and last line of each command."""
        for first, last in sorted(spans):
            if self.spans and first <= self.spans[-1][1]:
                first, earlier = self.spans.pop()
                last = max(last, earlier)
            self.spans.append((first, last))
        self.heads = list(self._heads())
        self._places = list(self.keywords)

    @classmethod
    async def of(cls, view: ServerView) -> "Structure":
        tree = await view.server.ask("textDocument/documentSymbol")
        folds = await view.server.ask("textDocument/foldingRange")
        tokens = await view.server.ask("textDocument/semanticTokens/full")
        return cls(view, tree, folds, tokens["data"])

    def span(self, line: int) -> tuple[int, int]:
        i = bisect.bisect_right(self.spans, line, key=lambda span: span[0])
        return self.spans[i - 1] if i and line <= self.spans[i - 1][1] else (line, line)

    def bounds(self, line: int) -> tuple[int, int]:
        """`span`, as offsets."""
        first, last = self.span(line)
        return self.view.at(first), self.view.line_end(last)

    def extent(self, offset: int) -> tuple[int, int] | None:
        """The exact one, which the server gives only for Lean's own kinds of declaration."""
        i = bisect.bisect_right(self._extents, offset, key=lambda extent: extent[0])
        return self._extents[i - 1] if i and offset < self._extents[i - 1][1] else None

    def keywords_in(self, start: int, stop: int) -> dict[int, str]:
        first, last = (bisect.bisect_left(self._places, at) for at in (start, stop))
        return {at: self.keywords[at] for at in self._places[first:last]}

    def heads_in(self, start: int, stop: int) -> list[Head]:
        first, last = (bisect.bisect_left(self.heads, x, key=lambda h: h.at) for x in (start, stop))
        return self.heads[first:last]

    def commands(self) -> list[str]:
        """The words that are known to start a command, with those that start one in this text."""
        firsts = (self.view.lines[first - 1].split()[:1] for first, _ in self.spans)
        used = {word for words in firsts for word in words} & {*self.keywords.values()}
        return sorted(_COMMANDS | used.difference(TACTICS))

    async def sorries(self, start: int, stop: int) -> list[Sorry]:
        words = self.keywords_in(start, stop)
        found = [Sorry(at, at + len(w), None) for at, w in words.items() if w in ("sorry", "admit")]
        # The term has no token. It is one where Lean has an expected type for just that word.
        for word in re.compile("sorry").finditer(self.view.text, start, stop):
            if word.start() not in words:
                term = await self.view.ask_at("$/lean/plainTermGoal", word.start())
                if term and self.view.extent(term["range"]) == word.span():
                    found.append(Sorry(*word.span(), term["goal"]))
        return sorted(found, key=lambda sorry: sorry.start)

    def _keywords(self, tokens: list[int]) -> Iterator[tuple[int, str]]:
        line = character = 0
        for i in range(0, len(tokens), 5):
            down, right, length, kind = tokens[i : i + 4]
            line, character = line + down, right + (0 if down else character)
            if kind in (_KEYWORD, _SORRY_LIKE):
                start = self.view.offset(line, character)
                yield start, self.view.text[start : self.view.offset(line, character + length)]

    def _heads(self) -> Iterator[Head]:
        defined = {m.start: m.name for m in reversed(self.view.mentions) if m.defines}
        for at, word in self.keywords.items():
            after = _NEXT_WORD.match(self.view.text, at + len(word)) if word in DECLARING else None
            if word == "example":
                yield Head(at, word, "")
            elif word == "instance":  # Also a word of attributes and of `deriving`.
                if name := defined.get(at) or (after and defined.get(after.start(1))):
                    yield Head(at, word, name)
            elif after and after.start(1) not in self.keywords:
                written = after[1].removesuffix(".")
                yield Head(at, word, defined.get(after.start(1)) or self._full_name(at, written))

    def _full_name(self, at: int, written: str) -> str:
        """For a declaration that is too broken for Lean to have named it."""
        if written.startswith("_root_.") or not written:
            return written.removeprefix("_root_.")
        around = (scope for scope in self._scopes if scope[0] <= at < scope[1])
        spaces = [name for start, _, name in around if self.keywords.get(start) == "namespace"]
        return ".".join([*spaces, written])
