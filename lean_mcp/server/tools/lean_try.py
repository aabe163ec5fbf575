"""The `lean_try` tool: tries tactics on a goal, without editing the file."""

from lean_mcp.api.automation.proof_search import Automated, automate
from lean_mcp.api.compile import partial
from lean_mcp.api.counterexample import falsity
from lean_mcp.api.try_tactics import Attempt, Unreached, find_goal, try_tactics
from lean_mcp.api.workspace import Workspace
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, hanging, share, size
from lean_mcp.server.replies.goal_text import goal_list, without_context
from lean_mcp.server.replies.message_text import without_advice
from lean_mcp.server.replies.report_text import report_reply
from lean_mcp.server.reply import Reply, ReplyStatus
from lean_mcp.server.tools.tool import Arguments, Position, Seconds, Tool

_TOO_LONG = "\n  (its paste is too long to show)"


class TryArguments(Arguments):
    tactics: list[str] | None = None
    path: str | None = None
    line: Position | None = None
    column: Position | None = None
    state: str | None = None
    timeout: Seconds | None = None


def _attempt_text(number: int, attempt: Attempt, same_goals: int | None, previous: str) -> str:
    first, *more = attempt.tactic.split("\n")
    tactic = first[:60] + (" …" if more or first[60:] else "")
    head = f"{number} {attempt.outcome} {tactic}" + (f" [{attempt.state}]" if attempt.state else "")
    message = without_context(without_advice(attempt.message), attempt.given)
    lines = [hanging(f"{head}: ", clip(message, 700)) if message else head]
    if attempt.suggestion and attempt.suggestion not in attempt.paste:
        lines.append(hanging("  try this: ", attempt.suggestion))
    if attempt.goals:
        same = f"  same goals as {same_goals}"
        lines.append(same if same_goals else goal_list(attempt.goals, previous))
    return "\n".join(lines)


def _paste_text(attempt: Attempt) -> str:
    """Each line is indented as it will be in the file."""
    paste = attempt.paste
    if not paste or not attempt.start or (attempt.verbatim and paste == attempt.tactic):
        return ""
    first, _, rest = paste.partition("\n")
    if rest and first not in ("by", "(by", "("):
        return f"\n  paste:\n{' ' * (attempt.start[1] - 1)}{paste}"
    return f"\n  paste: {paste}"


def _fitted(texts: list[str], pastes: list[str], room: int) -> list[str]:
    """A paste is shown whole or not at all."""
    spare = room - sum(min(size(text), 100) + len(_TOO_LONG) for text in texts)
    shown = []
    for paste in pastes:
        shown.append(paste if size(paste) <= max(spare, len(_TOO_LONG)) else _TOO_LONG)
        spare -= size(shown[-1])
    texts = share(texts, room - size("".join(shown)), least=100)
    return [text + paste for text, paste in zip(texts, shown, strict=False)]


def _automated_reply(found: Automated, line: int | None) -> Reply:
    if solved := found.solved:
        head = "by automation" + (solved.message and f": {solved.message}")
        shown = _fitted([head], [_paste_text(solved)], MAX_BYTES - 400)
        return Reply.of("SOLVED", *shown, *_elsewhere([solved], line))
    if refuted := found.sought.refuted:
        condition = f", assuming {', '.join(refuted.assumed)}" if refuted.assumed else ""
        return Reply.of("FAIL", f"this goal is {falsity(refuted.values)}{condition}")
    foot = [f"tried: {', '.join(found.tried)}"] if found.tried else []
    if tested := found.sought.tested:
        foot.append(f"no counterexample among {tested} sets of values")
    head = "automation found no proof" + (" in time" if found.timed_out else "")
    return _attempts_reply(
        "PROGRESS" if found.progress else "FAIL",
        head,
        found.progress,
        foot + _elsewhere(found.progress, line),
    )


def _trial_reply(attempts: list[Attempt], line: int | None) -> Reply:
    outcomes = [attempt.outcome for attempt in attempts]
    status: ReplyStatus
    if count := outcomes.count("solved"):
        status = "SOLVED"
    elif count := outcomes.count("progress"):
        status = "PROGRESS"
    else:
        status = "TIMEOUT" if set(outcomes) == {"timeout"} else "FAIL"
    return _attempts_reply(
        status, f"{count} of {len(attempts)}", attempts, _elsewhere(attempts, line)
    )


def _elsewhere(attempts: list[Attempt], line: int | None) -> list[str]:
    """`line` is the one that was asked for."""
    starts = {a.start for a in attempts if a.start and line and a.start[0] != line}
    return ["tried at {}:{}".format(*start) for start in starts]


def _attempts_reply(
    status: ReplyStatus, head: str, attempts: list[Attempt], foot: list[str]
) -> Reply:
    texts = []
    seen: dict[tuple[str, ...], int] = {}
    previous = ""
    for number, attempt in enumerate(attempts, 1):
        same_goals = seen.get(tuple(attempt.goals))
        texts.append(_attempt_text(number, attempt, same_goals, previous))
        if attempt.goals and not same_goals:
            previous = attempt.goals[-1]
        seen.setdefault(tuple(attempt.goals), number)
    shown = _fitted(texts, [*map(_paste_text, attempts)], MAX_BYTES - 400)
    return Reply.of(status, head, *shown, *foot)


async def _try(ws: Workspace, args: TryArguments) -> Reply:
    try:
        if not args.tactics:
            source, goal = find_goal(ws, args.path, args.line, args.column, args.state)
            found = await automate(ws, source, goal, args.timeout or ws.settings.tactic_timeout)
            return _automated_reply(found, args.line)
        trial = await try_tactics(
            ws,
            args.tactics,
            path=args.path,
            line=args.line,
            column=args.column,
            state=args.state,
            timeout=args.timeout,
        )
    except Unreached as stop:
        why = "Lean does not get to that place, so nothing was tried"
        return report_reply(partial("FAIL", why, [stop.command], stop.hidden_lines))
    return _trial_reply(trial.attempts, args.line)


TOOL = Tool(
    "lean_try",
    "Try each of several tactics, without editing, on a state or at path and line (its first "
    "sorry, else before its first tactic). No tactics: search for a proof or counterexample. "
    "timeout is per tactic or search.",
    TryArguments,
    _try,
)
