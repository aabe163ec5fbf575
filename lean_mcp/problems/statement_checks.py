"""Warnings that a statement may not say what was meant. None is no proof that it does."""

from pathlib import Path

from lean_mcp.api.counterexample import falsity, signs
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.results import Unsupported
from lean_mcp.engine.source import Source
from lean_mcp.errors import Unfinished
from safeverify.problem import Problem

_SHOWN = 3
_LONGEST = 80
_WORDING = {
    "auto-bound": "not declared, so auto-bound as a variable: {}",
    "subtraction": "natural subtraction stops at 0: {}",
    "division": "integer division rounds: {}",
    "contradiction": "the hypotheses contradict each other, so it says nothing",
}


async def statement_warnings(ws: Workspace, problem: Problem, file: Path) -> list[str]:
    """`file` is the working file, whose options apply and whose results are reused."""
    theorems = [problem.items[i].name for i in problem.asked if problem.items[i].proof]
    if not (theorems and ws.settings.check_seconds):
        return []
    source = Source(problem.source, file, document=f"statement of {file}", base=str(file))
    try:
        found = await signs(ws, source, theorems, ws.settings.check_seconds, everything=True)
    except Unfinished:
        return ["the statement checks did not finish"]
    except Unsupported:
        return ["this engine has no statement checks"]
    grouped: dict[tuple[str, str], dict[str, None]] = {}
    for sign in found:
        grouped.setdefault((sign.name, sign.kind), {})[sign.text] = None
    # What makes a statement useless comes first, since a long list is cut.
    ordered = sorted(grouped, key=lambda key: key[1] not in ("false", "contradiction"))
    return [f"{name}: {_sentence(kind, list(grouped[name, kind]))}" for name, kind in ordered]


def _sentence(kind: str, texts: list[str]) -> str:
    if kind == "false":
        return falsity(texts[0])
    terms = [" ".join(text.split()) for text in texts[:_SHOWN]]
    quoted = [f"`{term[:_LONGEST]}{'…' if term[_LONGEST:] else ''}`" for term in terms]
    more = f" and {len(texts) - _SHOWN} more" if texts[_SHOWN:] else ""
    return _WORDING[kind].format(", ".join(quoted) + more)
