"""Which characters a new proof or a new declaration replaces.

Lean's parser says where a declaration ends. After a syntax error it may have stopped early, or run
on into the next commands. Then the proof is what is indented under the declaration, provided that
none of that could be another command.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lean_mcp.api.tokens import Token, outermost, tokens
from lean_mcp.engine.operations.checking import Declaration
from lean_mcp.errors import LeanMcpError

# The clauses that may follow a body, numbered in the order that Lean requires.
_CLAUSES = {
    **dict.fromkeys(("termination_by", "termination_by?", "partial_fixpoint"), 1),
    **dict.fromkeys(("inductive_fixpoint", "coinductive_fixpoint"), 1),
    **{"decreasing_by": 2, "where": 3, "deriving": 4},
}
_LAST = max(_CLAUSES.values())
_DERIVING_COMMAND = re.compile(r"deriving\s+(instance|noncomputable)\b")
_DECLARING = {"theorem", "lemma", "def", "abbrev", "instance", "example", "structure", "inductive"}
_MODIFIERS = {
    *("private", "protected", "public", "meta", "noncomputable", "unsafe", "partial", "nonrec"),
    *("local", "scoped"),
}
_PREFIXES = ("open", "set_option")
"""With `in`, these start a term or a tactic too."""
_NOT_WORDS = {"ident", "num", "str", "name", "char", "scientific", "$", "?"}
"""Kinds of token, which Lean's tables list among the words."""
_CONTINUES = "|()[]{}⟨⟩·<.,;_"
_CLOSES = "|)]}⟩·"
"""These go on with a proof even after a blank line."""
_LIKE_DECLARATION = re.compile(r"\w+ +[^\W\d][\w.']* [^=]*:[^=][^\n]*:=")
_AFTER_A_NAME = re.compile(r" +:| *([,)\]⟩}=]|$)", re.MULTILINE)
_LINE = re.compile(r"\n([^\S\n]*)(@\[|/-[-!]|[^\s(\[{:]+|\S)")
_BLANK = re.compile(r"[^\S\n]*\n")

Change = tuple[int, int, str]


class Doubt(LeanMcpError):
    """An end of a declaration is not certain. The text says why, and shows the lines."""


@dataclass
class _Piece:
    """The body, whose rank is 0, or a clause."""

    rank: int
    start: int
    stop: int


class _Clauses:
    """Tells a declaration's own clauses from those of a `let rec` or `where` inside it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._rank = 0
        self._lets: list[int] = []
        """The column of each `let rec` whose body has not begun."""

    def opened_by(self, token: Token) -> int | None:
        """The rank of the clause that starts here. It must see every token but comments."""
        rank = _CLAUSES.get(token.text, 0)
        if token.text == ";" or token.first:
            edge = -1 if token.text == ";" else token.column + bool(rank)
            self._lets = [column for column in self._lets if column < edge]
        if token.text == "let" and self._text[token.stop : token.stop + 5].split()[:1] == ["rec"]:
            self._lets.append(token.column)
        inner = self._lets and rank < _CLAUSES["where"]
        if rank <= self._rank or inner or _DERIVING_COMMAND.match(self._text, token.start):
            return None
        self._rank, self._lets = rank, []
        return rank


def _divide(text: str, code: Iterable[Token]) -> Iterator[_Piece]:
    """Yields each piece once the first token after it has been seen."""
    clauses, piece = _Clauses(text), None
    for token in code:
        if piece is None:
            piece = _Piece(0, token.start, token.stop)
        elif rank := clauses.opened_by(token):
            yield piece
            piece = _Piece(rank, token.start, token.stop)
        piece.stop = token.stop
    if piece:
        yield piece


def _code(text: str, start: int, stop: int) -> Iterator[Token]:
    inside = itertools.takewhile(lambda token: token.start < stop, tokens(text, start))
    return (token for token in inside if token.kind != "comment")


def _lead_kinds(lead: Iterable[Token]) -> Iterator[str]:
    for token in lead:
        if token.text.startswith("/--"):
            yield "docstring"
        elif token.text == "@[":
            yield "attributes"
        elif token.text == "in":
            yield "`… in` prefix"
        elif token.text in ("private", "protected", "public"):
            yield f"`{token.text}`"


class Extent:
    def __init__(self, text: str, found: Declaration, *, strict: bool = False) -> None:
        """`strict` is for a text that may have commands that the parser does not know yet."""
        data = text.encode()

        def offset(byte: int) -> int:
            return len(data[:byte].decode())

        self._text, self._sound, self._strict = text, found.sound, strict
        self._lead = found.lead and (offset(found.lead[0]), offset(found.lead[1]))
        self._head, self._body, self._end = map(offset, (found.head, found.body, found.end))
        self._parsed = [(offset(start), offset(stop)) for start, stop in found.pieces]
        self._commands = {*found.commands, "/--", "/-!"} - _NOT_WORDS
        self._tactics = {*found.tactics} - _NOT_WORDS
        line = text[text.rfind("\n", 0, self._head) + 1 : self._head + 1]
        self._margin = len(line) - len(line.lstrip())

    def changes(self, proof: str) -> list[Change]:
        """In order. An old clause stays, unless the proof has one of its kind. Raises `Doubt`."""
        text = self._text
        given = f":={proof}" if proof.startswith("\n") else f":= {proof.lstrip()}"
        # The clauses of a declaration that follows the proof are not the proof's.
        own = itertools.takewhile(
            lambda token: not (token.first and token.text in _DECLARING),
            _code(given, 0, len(given)),
        )
        new = list(_divide(given, own))
        new[-1].stop = len(given)
        # Each takes the comments and spaces before it.
        leads = [0, *(piece.stop for piece in new[:-1])]
        old = self._pieces(new[-1].rank)
        changes = []
        for lead, piece in zip(leads, new, strict=True):
            last = [earlier for earlier in old if earlier.rank <= piece.rank][-1]
            words, start = given[lead : piece.stop], last.stop
            if last.rank == piece.rank:
                start = last.start
                words = words.lstrip() if text[start - 1].isspace() else f" {words.lstrip()}"
            changes.append((start, last.stop, words))
        changes[-1] = self._closed(*changes[-1])
        return changes

    def replacement(self, new: str) -> Change:
        """Of all of it, from its first `… in` prefix or its docstring. Raises `Doubt`."""
        text, start, stop = self._text, self._start(), self._stop()
        rest = text[stop:].partition("\n")[0]
        if new:
            # Lines that were copied and changed bring their last comment along.
            copied = rest.lstrip().startswith("--") and new.endswith(rest.strip())
            return self._closed(start, stop + copied * len(rest), new)
        line = text.rfind("\n", 0, start) + 1
        if rest.strip():
            return start, stop + len(rest) - len(rest.lstrip()), ""
        stop += len(rest)
        if text[line:start].strip():
            return len(text[:start].rstrip()), stop, ""
        # Its lines go, and so does one blank line if two would meet, or one would be at an end.
        stop = min(stop + 1, len(text))
        above = text.rfind("\n", 0, max(line - 1, 0)) + 1
        if not text[above:line].strip():
            if blank := _BLANK.match(text, stop):
                return line, blank.end(), ""
            if stop == len(text):
                return above, stop, ""
        return line, stop, ""

    def dropped_by(self, new: str) -> list[str]:
        """The kinds of thing that stand before its keyword, and not before the first in `new`."""
        keywords = {*_DECLARING, next(tokens(self._text, self._head)).text}
        kept = {*_lead_kinds(itertools.takewhile(lambda t: t.text not in keywords, tokens(new)))}
        old = _lead_kinds(tokens(self._text[self._start() : self._head]))
        return [kind for kind in dict.fromkeys(old) if kind not in kept]

    def _start(self) -> int:
        """A syntax error can cut a docstring, attributes or a prefix off their declaration."""
        if self._lead is None:
            raise self._doubt("this engine does not say what belongs to it", self._head)
        previous, start = self._lead
        loose: Token | None = None
        attributes: Token | None = None
        for token in itertools.takewhile(lambda t: t.start < start, tokens(self._text, previous)):
            if token.kind == "comment" and not token.text.startswith("/--"):
                continue
            leads = token.kind == "comment" or token.text in (*_MODIFIERS, "in")
            loose = token if leads else None
            if token.text == "@[" and self._outside(token):
                attributes = token
            elif token.text in (":=", "=>") or (self._starts_command(token) and not leads):
                attributes = None
        if found := attributes or loose:
            raise self._doubt("this line may belong to it", found.start)
        for token in outermost(self._text[start : self._head]):
            if token.text in _DECLARING:
                raise self._doubt("its `… in` prefix is a declaration too", start + token.start)
        return start

    def _stop(self) -> int:
        if self._body < self._end:
            return self._pieces(_LAST)[-1].stop
        if self._sound:
            self._check_parsed(self._head, self._end)
            return self._end
        keyword = next(tokens(self._text, self._head))
        return [keyword, *self._indented(keyword.stop)][-1].stop

    def _closed(self, start: int, stop: int, words: str) -> Change:
        """A comment at the end of the new text must not swallow what follows on its line."""
        rest = self._text[stop:].partition("\n")[0].strip()
        if rest and not rest.startswith("--") and [*tokens(words)][-1].text.startswith("--"):
            return start, stop, f"{words}\n{' ' * (self._margin + 1)}"
        return start, stop, words

    def _pieces(self, rank: int) -> list[_Piece]:
        """The body and the clauses up to this rank. The later ones stay whatever they hold."""
        text = self._text
        self._check_parsed(self._head, self._body)
        if self._body == self._end:
            if token := next(self._indented(self._end), None):
                raise self._doubt("Lean cannot read its statement up to `:=`", token.start)
            return [_Piece(0, self._end, self._end)]
        if not self._sound:
            found = _divide(text, self._indented(self._body))
        elif self._parsed:
            found = (
                _Piece(_CLAUSES.get(next(tokens(text, start)).text, _LAST) if i else 0, start, stop)
                for i, (start, stop) in enumerate(self._parsed)
            )
        else:
            found = _divide(text, _code(text, self._body, self._end))
        pieces = []
        for piece in found:
            pieces.append(piece)
            if piece.rank >= rank:
                break
        if self._sound:
            self._check_parsed(self._body, pieces[-1].stop)
        return pieces

    def _check_parsed(self, start: int, stop: int) -> None:
        """A stray quote, or a proof that lacks its last term, can parse and take in a command."""
        last = start
        for token in tokens(self._text, start):
            if token.start >= stop:
                return
            self._check_inside(token)
            if token.kind == "comment":
                continue
            if token.start > start and self._outside(token) and token.text not in _CLAUSES:
                strange = (self._strict or self._apart(last, token)) and not self._continues(token)
                if strange or self._starts_command(token):
                    raise self._doubt("Lean reads this unindented line as part of it", token.start)
            last = token.stop

    def _indented(self, start: int) -> Iterator[Token]:
        """The tokens, without comments, from here to the next command."""
        text, last, flush = self._text, start, False
        seen: list[Token] = []
        comments: list[Token] = []
        names: set[str] = set()
        for token in tokens(text, start):
            outside = token.start > start and self._outside(token)
            if outside and (self._starts_command(token) or token.text == "/-"):
                if token.text == "end" and any(other.text == "begin" for other in seen):
                    raise self._doubt("this `end` may or may not close its `begin`", token.start)
                break
            if token.kind == "comment":
                comments.append(token)
                continue
            if outside and token.text not in _CLAUSES:
                apart, continues = self._apart(last, token), self._continues(token)
                if apart and not continues and not flush:
                    break
                if not continues or (apart and token.text not in _CLOSES):
                    raise self._doubt("this line is not indented under it", token.start)
                flush |= token.kind == "word"
            elif self._starts_command(token) and not self._in_proof(token, names):
                raise self._doubt(f"`{token.text}` may start another command", token.start)
            elif token.first and self._declares(token, last, seen):
                raise self._doubt("this line looks like another declaration", token.start)
            for covered in (*comments, token):
                self._check_inside(covered)
            seen.append(token)
            comments, last = [], token.stop
            yield token
        # What stands at the very end may be the start of the next declaration.
        opens = any(other.text in _PREFIXES for other in seen)
        ends = [t for t in seen[-1:] if t.text in _MODIFIERS or (opens and t.text == "in")]
        for token in (*ends, *(comment for comment in comments if comment.text.startswith("/--"))):
            raise self._doubt("this line may belong to the next command", token.start)

    def _check_inside(self, token: Token) -> None:
        """A string or a comment that runs over several lines must not hide a command."""
        if token.kind not in ("quoted", "comment"):
            return
        quoted = token.kind == "quoted"
        for line in _LINE.finditer(token.text):
            outside, word = len(line[1]) <= self._margin, line[2]
            hides = (outside and word in self._commands) or (quoted and word in _DECLARING)
            unsure = quoted and not self._sound and (outside or word.startswith(("--", "/-")))
            if hides or unsure:
                what = "a quote" if quoted else "a comment"
                raise self._doubt(
                    f"{what} that opens in it runs over a line that may not belong to it",
                    token.start,
                    token.start + line.start(2),
                )

    def _outside(self, token: Token) -> bool:
        return token.first and token.column <= self._margin

    def _apart(self, last: int, token: Token) -> bool:
        """Whether a line that is blank, or only a comment, comes before it."""
        return self._text.count("\n", last, token.start) > 1

    def _declares(self, token: Token, last: int, seen: list[Token]) -> bool:
        """With a keyword that Lean does not know here, such as `lemma` without Mathlib."""
        if token.text in _DECLARING:
            return True
        if token.text in self._tactics or any(other.text in ("where", "rec") for other in seen):
            return False
        return self._apart(last, token) and bool(_LIKE_DECLARATION.match(self._text, token.start))

    def _continues(self, token: Token) -> bool:
        if self._text.startswith(("<<", ".."), token.start):  # A conflict marker, or an omission.
            return False
        return token.text[0] in _CONTINUES or (token.kind == "word" and token.text in self._tactics)

    def _starts_command(self, token: Token) -> bool:
        if token.text == "deriving":
            return bool(_DERIVING_COMMAND.match(self._text, token.start))
        if token.kind == "comment":
            return token.text[:3] in self._commands
        return token.text in self._commands

    def _in_proof(self, token: Token, names: set[str]) -> bool:
        """Whether a command's word is here a part of a tactic, or a name that Lean refuses."""
        word, text = token.text, self._text
        if word in _PREFIXES:
            line_end = token.stop + len(text[token.stop :].partition("\n")[0])
            return any(later.text == "in" for later in _code(text, token.stop, line_end))
        if word in _MODIFIERS:
            return True
        if token.first or not word.isalpha() or word in ("end", "section", "example", "instance"):
            return False
        if _AFTER_A_NAME.match(text, token.stop):
            names.add(word)
        return word in names

    def _doubt(self, why: str, *offsets: int) -> Doubt:
        lines = self._text.split("\n")
        numbers = (self._text.count("\n", 0, offset) for offset in offsets)
        return Doubt(f"{why}:" + "".join(f"\n{n + 1}: {lines[n][:200]}" for n in numbers))
