"""What an unknown or deprecated name is called today."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import OSA

from lean_mcp.api.fixes.failures import Failure
from lean_mcp.api.fixes.rewrites import Rewrite
from lean_mcp.api.hints import near_names
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.results import Diagnostic
from lean_mcp.engine.source import offset_of
from lean_mcp.search.unknown import unknown_at

_MOST_NAMES = 6
_NAME = re.compile(r"[\w.'!?]*[\w'!?]")
_DEPRECATED = re.compile(r"`([^`\s]+)` has been deprecated[^`]*\b[Uu]se `([^`\s]+)` instead")
# The changes of convention that renamed whole families in Lean and Mathlib.
_CONVENTIONS = (
    (r"(?<![^._])(?:not_mem|nmem)", "notMem"),
    (r"(?<![^._])(nat|int|rat)_cast", r"\1Cast"),
    (r"(?<![^._])coe_(nat|int)", r"\1Cast"),
    (r"(_or|_of_not|_and_not|_iff_not)_lt\b", r"\1_gt"),
    (r"(_or|_of_not|_and_not|_iff_not)_le\b", r"\1_ge"),
    (r"(?<=[lt][et])_not_le\b", "_not_ge"),
    (r"^(add|mul)_left_(neg|inv)\b", r"\2_\1_cancel"),
    (r"^(add|mul)_right_(neg|inv)\b", r"\1_\2_cancel"),
    (r"(?<![^._])(add|mul)_right_eq_self", r"\1_eq_left"),
    (r"(?<![^._])(add|mul)_left_eq_self", r"\1_eq_right"),
    (r"\b(true|false)_(and|or|iff)_iff$|\b(and|or|iff)_(true|false)_iff$", r"\1\3_\2\4"),
    (r"^(Nat|Int)\.(odd|even)_iff_not_(odd|even)$", r"\1.not_\3_iff_\2.symm"),
    (r"^(abs|norm)_add$", r"\1_add_le"),
    (r"^(div_(?:lt|le)_div|(?:mul_l[te]_mul))_(left|right)$", r"\1_iff_of_pos_\2"),
    (r"^pow_(l[te])_pow$", r"pow_\1_pow_right₀"),
    (r"pow_(l[te])_pow_of_l[te]_(left|right)$", r"pow_\1_pow_\2"),
    (r"^one_le_pow_of_one_le$", "one_le_pow₀"),
    (r"^[a-z]+(?=\.)", lambda found: found[0].capitalize()),
    (r"^((?!.*\.).*(?:div|inv|pow|mul).*?)('?)$", r"\1₀\2"),
    (r"'$", ""),
)


async def renamings(ws: Workspace, failures: Sequence[Failure]) -> list[tuple[list[Rewrite], bool]]:
    """Ways to replace all the unknown names of these errors, and whether each is by convention."""
    choices = [found for failure in failures if (found := await _renamings(ws, failure))]
    choices = list({ways[0][0].start: ways for ways in choices}.values())
    return [
        ([way for way, _ in picked], all(known for _, known in picked))
        for rank in range(max(map(len, choices), default=0))
        if (picked := [ways[min(rank, len(ways) - 1)] for ways in choices])
    ]


async def _renamings(ws: Workspace, failure: Failure) -> list[tuple[Rewrite, bool]]:
    source, start = failure.source, failure.offset
    unknown, written = unknown_at(failure.error, source), _NAME.match(source.text, start)
    if not written or failure.kind == "syntax":
        return []
    if not source.hidden_lines and (advised := successor(source.text, failure.error)):
        return [(advised, True)]
    if failure.error.text.startswith("Ambiguous"):
        meanings = re.findall(rf"\S+\.{re.escape(written[0])}\b", failure.error.text)
        return [(_renamed(start, written[0], name), True) for name in dict.fromkeys(meanings)]
    goal = "".join(failure.goals[:1])
    if unknown is None:
        locals_ = _near_locals(written[0], goal) if "nknown ident" in failure.error.text else []
        return [(_renamed(start, written[0], name), False) for name in locals_]
    # What follows the unknown name, such as `.mpr`, stays.
    last = unknown.name.rpartition(".")[2]
    parts = written[0].split(".")
    old = ".".join(parts[: parts.index(last) + 1] if last in parts else parts)
    stem = re.sub(r"(?:\.(?:mpr?|symm|le|ne'?|[12]))+$", "", old)
    field = failure.error.error == "lean.invalidField" or source.text[start - 1] == "."
    by_rule = [new for was, now in _CONVENTIONS if (new := re.sub(was, now, stem)) != stem]
    query = unknown.name.removesuffix(old.removeprefix(stem))
    near = await near_names(ws, source, query, failure.error.line + source.hidden_lines)
    if field:
        head = stem.removesuffix(stem.rpartition(".")[2])
        near = [head + name.rpartition(".")[2] for name in near]
    names = dict.fromkeys([*by_rule, *_near_locals(stem, goal), *near])
    return [(_renamed(start, stem, new), new in by_rule) for new in names if new != stem][
        :_MOST_NAMES
    ]


def _near_locals(name: str, goal: str) -> list[str]:
    """The hypotheses that differ from the name in one character, the latest first."""
    listed = re.findall(r"^([^\s:⊢][^:\n]*?) :", goal, re.MULTILINE)
    names = [local for line in reversed(listed) for local in line.split() if "✝" not in local]
    return [local for local in names if len(name) > 1 and OSA.distance(local, name) == 1][:3]


def _renamed(start: int, old: str, new: str) -> Rewrite:
    return Rewrite(start, start + len(old), new, f"`{old}` → `{new}`")


def successor(text: str, warning: Diagnostic) -> Rewrite | None:
    """For Lean's warning of a deprecated name: the name that it advises."""
    said = _DEPRECATED.match(warning.text)
    start = offset_of(text, (warning.line, warning.column))
    written = _NAME.match(text, start)
    if not (said and written):
        return None
    (space, _, old), new = said[1].rpartition("."), said[2]
    parts = written[0].split(".")
    if old not in parts:
        return None
    parts = parts[: parts.index(old) + 1]
    if space and new.startswith(f"{space}."):  # It may be written after a dot, or in its namespace.
        new = ".".join([*parts[:-1], new.removeprefix(f"{space}.")])
    return _renamed(start, ".".join(parts), new)
