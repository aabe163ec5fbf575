"""Keeps the code that a plan last refused for each goal, so that a patch can stand for it."""

from dataclasses import dataclass, replace

from lean_mcp.api.edit import find_once
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError


@dataclass(frozen=True)
class SentCode:
    goal: str | None
    text: str
    lift: bool
    patch: tuple[str, str] | None = None
    """The `old` and `new` that made this text."""


def remember(ws: Workspace, problem: str, sent: SentCode) -> None:
    ws.rejected_code[problem, sent.goal] = sent


def forget(ws: Workspace, problem: str, goal: str | None) -> None:
    ws.rejected_code.pop((problem, goal), None)


def patched(ws: Workspace, problem: str, goal: str | None, old: str, new: str) -> SentCode:
    """Without `goal`, the code that was sent without one, or else the problem's only one."""
    known = ws.rejected_code
    keys = [key for key in known if key[0] == problem and goal in (None, key[1])]
    sent = known.get((problem, goal)) or (known[keys[0]] if len(keys) == 1 else None)
    if not isinstance(sent, SentCode):
        advice = "Name its `goal`." if keys else "Send the whole `code`."
        raise LeanMcpError(f"Nothing changed: there is no single rejected code to patch. {advice}")
    if sent.patch == (old, new):  # The same call once more.
        return sent
    if not old:
        raise LeanMcpError("Nothing changed: `old` is empty.")
    at = find_once(sent.text, old, None, "the rejected code")
    return replace(sent, text=sent.text[:at] + new + sent.text[at + len(old) :], patch=(old, new))
