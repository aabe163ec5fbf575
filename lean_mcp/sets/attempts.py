"""From what a model wrote to a file for the judge.

These are guesses about text that may not be Lean at all. They only choose the file: the judge then
holds it to the statement, so a wrong guess cannot pass a wrong proof.
"""

import re
import textwrap
from collections.abc import Sequence

from lean_mcp.engine.source import normalise
from lean_mcp.sets import fences, skim

_IMPORT = re.compile(r"(?:\A\s*+|^)(?:(?:public |meta )*import [A-Z«]|module *$|prelude *$)", re.M)
_SORRY = re.compile(r"(?<![\w.'«])(?:sorry|admit)(?![\w'!?])")
_STOPS_SHORT = re.compile(r"(?::=|(?<![\w.'])by)\Z")
_BY = re.compile(r"(?<![\w.'])by(?![\w'])")
_SEQUENCE = re.compile(r"(?:^|\bby|·|=>) *")
_OPENING = re.compile(r"\s*+(:=)?\s*+(by(?![\w']))?")
_WANTS_TERM = re.compile(r"(?::=|[(⟨,'▸]|<\||\b(?:exact|from|then|else))\Z")
_THOUGHTS_END = re.compile(r"</think(?:ing)?>")
_END_TOKEN = re.compile(r"</s>|<[|｜][\w▁]+[|｜]>|</?answer>")
_LEAN = ("lean", "tactics")  # Kimina-Prover writes the last.


def extract_code(completion: str, statement: str = "") -> str:
    """The attempt in a model's reply. With the `statement`, it is told from other Lean code.

    That is the last block that restates the problem and proves it. Else it is the code that the
    reply starts with, else the last Lean block, else the last plain one. Reasoning is left out.
    """
    text = _END_TOKEN.sub("\n", normalise(completion))
    *thoughts, answer = _THOUGHTS_END.split(text)
    lead, blocks = fences.split(answer)
    if thoughts and not blocks and not _is_code(lead) and "<think" not in thoughts[0]:
        lead = fences.split(thoughts[0])[0] if "```" in thoughts[0] else lead
    lean = [b.code for b in blocks if b.language.startswith(_LEAN) and b.code.strip()]
    plain = [b.code for b in blocks if not b.language and b.code.strip()]
    for code in reversed([_without_prose(lead), *(b.code for b in blocks), *lean]):
        if _restates(code, statement) and not _is_continuation(code):
            return code
    if _is_code(lead) and not (_SORRY.search(skim.masked(lead)) and lean):
        return _without_prose(lead)
    return (lean or plain or [_without_prose(lead)])[-1]


def _is_code(text: str) -> bool:
    mask = skim.masked(text)
    return skim.starts_as_code(mask) and not text.lstrip().startswith("<think")


def _is_continuation(code: str) -> bool:
    """Whether it starts with a proof, and not with a command."""
    mask = skim.masked(code)
    return bool(mask[: _first_command(mask)].strip())


def _first_command(mask: str) -> int:
    return min([*skim.commands(mask)[:1], *skim.declared(mask).values(), len(mask)])


def _without_prose(text: str) -> str:
    """The code in text that has no fences. A proof ends where the model starts another theorem."""
    if (quoted := re.fullmatch(r"\s*`([^`]+)`\s*", text)) is not None:
        return quoted[1]
    mask = skim.masked(text)
    start = _first_command(mask)
    proof = mask[:start]
    if skim.starts_as_code(proof) and not (_SORRY.search(proof) and start < len(mask)):
        return text[: min(start, skim.prose(mask, len(proof) - len(proof.lstrip()) + 1))]
    if start == len(mask):
        return text
    return text[start if proof.strip() else 0 : skim.prose(mask, start)]


def _restates(code: str, statement: str) -> bool:
    """Whether it declares the statement's last name, and has a proof and no more `sorry`s."""
    mask, stated = skim.masked(code), skim.masked(statement)
    names, wanted = _names(mask), skim.declared(stated)
    if not names or (wanted and max(wanted, key=wanted.__getitem__) not in names):
        return False
    unfinished = len(_SORRY.findall(mask)) >= max(1, len(_SORRY.findall(stated)))
    return ":=" in mask and not unfinished and not _STOPS_SHORT.search(mask.rstrip()[-8:])


def _names(mask: str) -> set[str]:
    return {name.removesuffix(".disproof") for name in skim.declared(mask)}


def has_header(text: str) -> bool:
    return _IMPORT.search(skim.masked(text)) is not None


def with_sorry(statement: str) -> str:
    """A prompt stops at `:=` or `:= by`, where a problem needs a `sorry`."""
    text = statement.rstrip()
    code = skim.masked(text).rstrip()
    if code.endswith("\nsorry") and code[:-5].rstrip().endswith("by"):
        # Older Leans took a tactic at the margin.
        return f"{statement[: len(code) - 5]}  {statement[len(code) - 5 :]}"
    if not _STOPS_SHORT.search(code[-8:]):
        return statement
    return f"{text} sorry\n" if len(code) == len(text) else f"{text}\n  sorry\n"


def whole_file(statement: str, code: str, targets: Sequence[str] = ()) -> str:
    """`code` is a whole file, or declarations without the header, or what replaces the `sorry`."""
    statement, code = normalise(statement), normalise(code).removeprefix("\ufeff")
    if has_header(code):
        return code
    mask, stated = skim.masked(code), skim.masked(statement)
    starts = skim.declared(stated)
    if common := _names(mask) & starts.keys():
        above = statement[: min(starts[name] for name in common)]
        return code if code.startswith(above) else above + code
    if not (hole := _hole(stated, targets)):
        return code
    start = max(
        (at for at in (*skim.commands(stated), *starts.values()) if at < hole[0]), default=0
    )
    if not mask.strip():
        return statement
    if not _is_continuation(code):
        return statement[:start] + code
    return _filled(statement, stated, start, hole, code)


def _hole(stated: str, targets: Sequence[str]) -> tuple[int, int] | None:
    """The last `sorry` of the last target."""
    starts = skim.declared(stated)
    named = [at for name, at in starts.items() if any(_same(name, target) for target in targets)]
    stop = min((at for at in starts.values() if named and at > max(named)), default=len(stated))
    found = list(_SORRY.finditer(stated, 0, stop))
    return found[-1].span() if found else None


def _same(one: str, other: str) -> bool:
    """Either may lack a namespace."""
    return f".{one}".endswith(f".{other}") or f".{other}".endswith(f".{one}")


def _filled(statement: str, stated: str, start: int, hole: tuple[int, int], code: str) -> str:
    """`start` is where the hole's declaration starts."""
    before, after = statement[: hole[0]], statement[hole[1] :]
    lead = stated[start : hole[0]].rstrip()
    opening = _OPENING.match(skim.masked(code))
    assert opening
    assigns, has_by = opening[1], opening[2]
    body = skim.aligned(code[max(0, opening.end(1), opening.end(2)) :])
    if after.strip() and "--" in body.rpartition("\n")[2] and not after.startswith("\n"):
        after = f"\n  {after}"  # Or the comment would take it.
    outer = len(_BY.findall(lead)) - lead.endswith("by")
    line = before.rpartition("\n")[2]
    depth = 2 + (len(line) - len(line.lstrip(" ·")) if outer else 0)
    if _BY.search(lead) and not _WANTS_TERM.search(lead[-8:]):
        if assigns and not has_by:
            body = f"exact\n{textwrap.indent(body, '  ')}"
        if lead.endswith(";") and line.strip():
            depth = max(found.end() for found in _SEQUENCE.finditer(line))
        elif line and not (line.strip() and lead.endswith("by")):
            return before + textwrap.indent(body, " " * len(line))[len(line) :] + after
    elif has_by or (not assigns and skim.is_tactics(body)):
        before += "by" if line else "  by"
    elif line and "\n" not in body:
        return before + body + after
    return f"{before.rstrip()}\n{textwrap.indent(body, ' ' * depth)}{after}"
