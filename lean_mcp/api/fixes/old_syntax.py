"""Respells Lean 3, and Lean 4 that is out of date. These are guesses, which Lean then compiles."""

import re
import textwrap
from collections.abc import Callable
from itertools import pairwise

from lean_mcp.api.tokens import outermost, tokens

_GROUP = r"\((?:[^()]|\([^()]*\))*\)|⟨(?:[^⟨⟩]|⟨[^⟨⟩]*⟩)*⟩|\{[^{}]*\}"
_PIECE = rf"(?:(?!:=)[^()⟨⟩{{}}\n]|{_GROUP})"
_START = r"(?<![\w.'])"
_END = r"(?= +at\b| *(?:$|--|;|<;>|[)⟩,]))"
_NAMESPACES = (
    "nat|int|rat|real|complex|fin|bool|option|list|set|finset|multiset|function|polynomial|"
    "classical|or|and|eq|ne|iff|exists|false|true|prod|subtype|equiv"
)

_SUMS = (rf"([∑∏](?:(?![,∈]){_PIECE})+?) in\b", r"\1 ∈")
_TERMS = (
    (rf"{_START}(?:λ|fun\b) *((?:[^,()⟨⟩{{}}\n=↦|]|{_GROUP})+?) *,", r"fun \1 =>"),
    _SUMS,
    (rf"{_START}Π(?= )", "∀"),
    (rf"{_START}(show\b{_PIECE}*?),\s+(from|by)\b", r"\1 \2"),
    (rf"{_START}(have\b{_PIECE}*?),\s+from\b", r"\1 :="),
    (rf"{_START}(have\b{_PIECE}*?),\s+by\b", r"\1 := by"),
)
_TACTICS = (
    (rf"{_START}(rwa?|erw|simp_rw) +(?![\[(+-])({_PIECE}+?){_END}", r"\1 [\2]"),
    (rf"{_START}use \[(.*)\]", r"use \1"),
    (rf"{_START}(?:refl|reflexivity){_END}", "rfl"),
    (rf"{_START}symmetry{_END}", "symm"),
    (rf"{_START}(?:exact )?dec_trivial{_END}", "decide"),
    (rf"{_START}by_contradiction\b", "by_contra"),
    (rf"{_START}existsi\b", "exists"),
    (rf"{_START}assume\b", "intro"),
)
# Where the imports lack a tactic of Mathlib's, one of Lean's own may do.
_STAND_INS = {
    **dict.fromkeys(("linarith", "nlinarith", "positivity"), ("omega", "grind")),
    **dict.fromkeys(("ring", "ring_nf", "ring1", "field_simp"), ("grind", "omega")),
    **dict.fromkeys(("tauto", "aesop", "finish", "cc", "tidy"), ("grind", "simp_all")),
    "norm_num": ("simp", "decide", "omega"),
    "simp_rw": ("simp only",),
    "use": ("exists",),
    "split_ifs": ("split",),
    "lemma": ("theorem",),
}
_CASES = re.compile(
    rf"{_START}(cases|induction)'? +((?:(?!with\b).)+?) +with((?: +[\w']+)+)"
    r"(?= *(?:$|--|;|<;>|[)⟩]))",
    re.MULTILINE,
)


def respellings(text: str) -> list[str]:
    """Ways to write a declaration or a proof today, the likeliest first."""
    new = text
    for pattern, replacement in _TERMS:
        new = _replaced(pattern, replacement, new)
    new = _without_last_commas(_without_begin(new))
    for pattern, replacement in _TACTICS:
        new = _replaced(pattern, replacement, new)
    for space in set(re.findall(rf"{_START}({_NAMESPACES})\.\w", new)):
        if not re.search(rf"[({{] *{space} *:", new):  # It may be a variable.
            new = _replaced(rf"{_START}{space}\.", f"{space.capitalize()}.", new)
    ways = (_replaced(_CASES.pattern, _case_split(shape), new) for shape in ("", "|", ",", "_"))
    # The last is for Lean 4 that a rule for Lean 3 would spoil.
    return [way for way in dict.fromkeys([*ways, _replaced(*_SUMS, text)]) if way != text]


def stand_ins(text: str, word: str) -> list[str]:
    """The text with other tactics for each use of an unknown one."""
    hints = "" if word in ("norm_num", "simp_rw") else r"(?: \[[^\]]*\])?"
    pattern = rf"{_START}{word}\b{hints}"
    return [_replaced(pattern, other, text) for other in _STAND_INS.get(word, ())]


def _replaced(pattern: str, new: str | Callable[[re.Match[str]], str], text: str) -> str:
    """Leaves comments and strings alone."""
    kept = [(t.start, t.stop) for t in tokens(text) if t.kind in ("comment", "quoted")]

    def change(found: re.Match[str]) -> str:
        if any(start <= found.start() < stop for start, stop in kept):
            return found[0]
        return found.expand(new) if isinstance(new, str) else new(found)

    return re.sub(pattern, change, text, flags=re.MULTILINE)


def _case_split(shape: str) -> Callable[[re.Match[str]], str]:
    """`cases h with a b` does not say whether `h` has two cases or two parts. `shape` does."""

    def spelled(found: re.Match[str]) -> str:
        tactic, target, names = found[1], found[2], found[3].split()
        if tactic == "induction":
            base, step = ("nil", "cons") if len(names) == 3 else ("zero", "succ")
            return f"induction {target} with | {base} => ?_ | {step} {' '.join(names)} => ?_"
        if shape == "_" or not names[1:]:
            fields = f"⟨{', '.join(names)}⟩" if names[1:] else names[0]
            return f"rcases {target} with _ | {fields}"
        branches = re.match(r"\s*(?:--.*\s*)*(?:·|<;>|case\b)", found.string[found.end() :])
        if shape == "|" or (not shape and (branches or names[0] == names[1])):
            return f"rcases {target} with {' | '.join(names)}"
        return f"rcases {target} with ⟨{', '.join(names)}⟩"

    return spelled


def _without_last_commas(text: str) -> str:
    for token in reversed([token for token in outermost(text) if token.text == ","]):
        if re.match(r" *(?:--.*)?(?:\n|$)", text[token.stop :]):
            text = text[: token.start] + text[token.stop :]
    return text


def _without_begin(text: str) -> str:
    words = [token for token in outermost(text) if token.text in ("begin", "end")]
    if [word.text for word in words[:2]] != ["begin", "end"]:
        return text
    begin, end = words[:2]
    before = text[: begin.start].rstrip().removesuffix(" by")
    if "--" in before.rpartition("\n")[2]:
        before += "\n "
    block = textwrap.indent(_block(text[begin.stop : end.start]), "  ")
    return f"{before} by\n{block}{text[end.stop :]}"


def _block(text: str) -> str:
    """Tactics with commas between them, each on a line of its own."""
    cuts = [-1, *(token.start for token in outermost(text) if token.text == ","), len(text)]
    lines: list[str] = []
    for start, stop in pairwise(cuts):
        piece = text[start + 1 : stop].strip()
        while (first := next(tokens(piece), None)) and first.kind == "comment":
            lines.append(first.text)
            piece = piece[first.stop :].strip()
        if piece.startswith("{") and re.fullmatch(r"have\b(?:(?!:=).)*", "".join(lines[-1:])):
            lines[-1] += " := by\n " + _tactic(piece)[1:]
        elif piece:
            lines.append(_tactic(piece))
    return "\n".join(lines)


def _tactic(text: str) -> str:
    outer = [token for token in outermost(text) if token.kind != "comment"]
    head = [token.text for token in outer[:-2]]
    combinator = head in ([], ["try"], ["repeat"], ["all_goals"], ["any_goals"])
    if combinator and [token.text for token in outer[-2:]] == ["{", "}"]:
        inner = textwrap.indent(_block(text[outer[-2].stop : outer[-1].start]), "  ")
        opener = f"{head[0]}\n " if head else "·"
        return f"{opener}{inner[1:]}{text[outer[-1].stop :]}"
    if any(token.text == "begin" for token in outer):
        return _without_begin(text)
    for token in reversed(outer):
        if token.text == ";":
            text = f"{text[: token.start].rstrip()} <;>{text[token.stop :]}"
    return re.sub(r"\n\s*", "\n  ", re.sub(r"^split\b(?!_)", "constructor", text))
