"""Guesses about the layout of text that may be Lean, prose or a mixture, and so cannot be parsed.

Nothing here decides a verdict. The guesses only choose the text that Lean's parser then gets.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from lean_mcp.api.tokens import comment_end

_QUOTED = re.compile(
    r"""--.*|/-|(?<![\w'])'(?:\\.|[^\\'\n])'|(?<!\\)"(?:\\.|[^\\"\n])*+"|«[^«»\n]*»"""
)
_NESTING = re.compile(r"/-|-/")
_BRACKET = re.compile(r"([(\[{⟨])|[)\]}⟩]")
_LINE = re.compile(r"^( *)(\S.*)", re.M)

_MODIFIERS = r"(?:@\[[^\]@]*\]\s*+)?(?:(?:private|protected|public|noncomputable|nonrec)\s++){0,4}"
_DECLARES = "theorem|lemma|def|abbrev|instance|structure|class|inductive|namespace"
_DECLARATION = re.compile(
    rf"^ *+{_MODIFIERS}(?:{_DECLARES})\s++([^\s:({{\[⦃]*?)\.?[\s:({{\[⦃]", re.M
)
_COMMAND = re.compile(
    rf"^(?:{_MODIFIERS}(?:{_DECLARES}|example|axiom|opaque|section)|end|import|variable|universe"
    r"|attribute|#(?:check|eval|print|exit|align)|(?:open|set_option)(?!.*\bin\b))(?![\w'.])",
    re.M,
)
# A sentence, a heading, a list, a tag or LaTeX. Lean code has none of them at the margin.
_PROSE = re.compile(r"^(?:[A-Z][a-z']*[,:!]?(?: [a-z`$]|$)|#+ |\*\*|\d\. |</?\w|\\|-/|\$)", re.M)
# English words, the end of a sentence, or a script that Lean's names cannot use.
_WORDS = re.compile(
    r" (?:the|is|are|we|of|to|your?) |\A(?!have |suffices |obtain |theorem |lemma ).*\w\w[.:]\Z"
    r"|\A(?:[A-Z]\w*(?![\w.'])|[-*#>=_])|[\u0400-\u0e7f\u3000-\ud7af]"
)

# Tactics are named by plain words. Hypotheses tend to be short, and lemmas to have a dot.
_TACTIC = re.compile(
    r"[·•]|\. |\(|(?!(?:at|using|with|only|from|by|fun|then|else|generalizing|where|this"
    r"|termination_by|decreasing_by)\b)(?:rw|if|[a-z][a-zA-Z0-9_]{2,}+)(?![.\w])"
)
_NO_TERM = re.compile(
    r"(?:aesop|apply|cases|constructor|decide|exact|ext|field_simp|grind|induction|interval_cases"
    r"|intros?|n?linarith|linear_combination|norm_num|obtain|omega|positivity|rcases|refine|ring"
    r"|ring_nf|rintro|rw|simpa?|simp_all|subst|tauto|unfold|use)(?![.\w])"
)
_GOES_ON = re.compile(
    r"(?:(?<![\w.'])(?:by|do|from|at|using|fun|calc|exact|apply|refine|try|repeat'?|all_goals"
    r"|any_goals|focus)|=>|:=|[:,=↦·]|(?<!\S)<\|)\Z"
)
_CLOSES = re.compile(r"(?:exact|exact_mod_cast|simpa|linear_combination)\b[^;]*\Z")


@lru_cache(8)
def masked(text: str) -> str:
    """The text with spaces for comments and with `_` inside strings, each character in its place.

    A docstring leaves a tab at its start, which Lean allows nowhere else.
    """
    pieces, at = [], 0
    while found := _QUOTED.search(text, at):
        start, stop = found.span()
        if found[0] == "/-":
            stop = comment_end(text, start) or len(text)
        filler = " " if text[start] in "-/" else "_"
        hidden = "\n".join(filler * len(line) for line in text[start:stop].split("\n"))
        if text.startswith("/--", start):
            hidden = "\t" + hidden[1:]
        pieces += [text[at:start], found[0] if text[start] == "«" else hidden]
        at = stop
    return "".join(pieces) + text[at:]


def closed_comments(text: str) -> Iterator[tuple[int, int]]:
    """The spans of `/- … -/` in a reply, whose prose may hold a `/-` that nothing closes."""
    opened = []
    for mark in _NESTING.finditer(text):
        if mark[0] == "/-":
            opened.append(mark.start())
        elif opened:
            yield opened.pop(), mark.end()


def declared(mask: str) -> dict[str, int]:
    """Where each named declaration starts. Of two with one name, it is the later."""
    found = _DECLARATION.finditer(mask.replace("\t", " "))
    return {d[1]: _documented(mask, d.end() - len(d[0].lstrip())) for d in found if d[1]}


def commands(mask: str) -> list[int]:
    """Where each command at the margin starts."""
    return [_documented(mask, found.start()) for found in _COMMAND.finditer(mask)]


def _documented(mask: str, at: int) -> int:
    before = at
    while before and mask[before - 1] in " \n":
        before -= 1
    return before - 1 if mask.endswith("\t", 0, before) else at


def prose(mask: str, start: int = 0) -> int:
    """Where the first line of prose starts, or the end."""
    found = _PROSE.search(mask, start)
    return found.start() if found else len(mask)


@dataclass(frozen=True)
class _Line:
    column: int
    text: str
    starts_tactic: bool


def _lines(mask: str) -> list[_Line]:
    """Those that hold code."""
    lines: list[_Line] = []
    depth = 0
    for found in _LINE.finditer(mask):
        text = found[2].rstrip()
        free = not depth and not (lines and _GOES_ON.search(lines[-1].text[-12:]))
        lines.append(_Line(len(found[1]), text, free and bool(_TACTIC.match(text))))
        for bracket in _BRACKET.finditer(text):
            depth = max(0, depth + (1 if bracket[1] else -1))
    return lines


def starts_as_code(mask: str) -> bool:
    """Whether the first line outside comments is a tactic or a term, and not words."""
    first = mask.lstrip().partition("\n")[0].rstrip()
    return bool(first) and not _PROSE.match(first) and not _WORDS.search(first)


def is_tactics(text: str) -> bool:
    """Whether aligned code cannot be a term. `rfl` or `have` could start either."""
    lines = _lines(masked(text))
    return any(_NO_TERM.match(line.text) for line in lines if line.column == lines[0].column)


def aligned(code: str) -> str:
    """The code at the margin, with any indentation that stripping took from its first line."""
    code = re.sub(r"^[ \t]+", lambda indent: indent[0].replace("\t", "  "), code, flags=re.M)
    mask = masked(code).replace("\t", " ")
    if not (lines := _lines(mask)):
        return code.strip()
    if not code.startswith(("  ", "\n")):
        if mask.partition("\n")[0].strip():
            code = " " * (_first_column(lines) - lines[0].column) + code
        else:
            code = " " * lines[0].column + code.lstrip(" ")
    return textwrap.dedent(code).strip("\n").rstrip()


def _first_column(lines: list[_Line]) -> int:
    """That of the tactics which follow the first one. Without any, it is outside all the rest."""
    first, *rest = lines
    if not rest:
        return 0
    second = rest[0]
    column = min((line.column for line in rest if line.starts_tactic), default=second.column + 1)
    if column > second.column and second.text.startswith("<;>"):
        return second.column
    opens = first.text.startswith(("·", ". ")) or _GOES_ON.search(first.text[-12:])
    inside = opens and second.column == column and not second.text.startswith(("·", ". "))
    if column > second.column or inside or (_CLOSES.match(first.text) and column):
        return max(0, min(line.column for line in rest) - 2)
    return column
