"""The text of a verdict and of its violations."""

from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.submit import Unjudged
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, counted, hanging, share
from safeverify.verdict import Rule, Status, Verdict, Violation

ROOM = MAX_BYTES - 300


def unjudged_text(word: str, why: Unjudged) -> str:
    """What is wrong with the project reads as a violation. A fault of ours is an error."""
    if not why.of_project:
        raise LeanMcpError(
            f"There is no verdict, and nothing is recorded. Call again. Cause: {why}"
        )
    return violations_text(word, Verdict.rejected(*why.violations))


def verdict_text(verdict: Verdict) -> str:
    if verdict.status is Status.REJECTED:
        return violations_text("REJECTED", verdict)
    if verdict.status is Status.NEEDS_REVIEW:
        answers = [
            hanging(f"{answer.name} := ", "\n".join([answer.value, *answer.sources]))
            for answer in verdict.answers
            if answer.needs_review
        ]
        head = "NEEDS_REVIEW the proofs hold, but a person must judge an answer that is no literal"
        return "\n".join([head, *fitted(answers)])
    lines = [f"{verdict.status} {name_list(verdict.disproved or verdict.proved)}"]
    if verdict.disproved and verdict.proved:
        lines.append(f"proved: {name_list(verdict.proved)}")
    if verdict.axioms:
        lines.append(f"axioms: {name_list(verdict.axioms)}")
    return "\n".join(lines)


def timed_out(verdict: Verdict) -> bool:
    return any(violation.rule is Rule.TIMEOUT for violation in verdict.violations)


def violations_text(word: str, verdict: Verdict) -> str:
    if word == "TIMEOUT":
        late = next(v for v in verdict.violations if v.rule is Rule.TIMEOUT)
        return f"TIMEOUT {late.message}"
    lines = fitted([_violation_text(violation) for violation in verdict.violations])
    return "\n".join([f"{word} {counted(len(verdict.violations), 'violation')}", *lines])


def _violation_text(violation: Violation) -> str:
    place = f"line {violation.line} " if violation.line else ""
    return hanging(f"{place}{violation.rule}: ", "\n".join([violation.message, *violation.details]))


def fitted(entries: list[str]) -> list[str]:
    shown = share(entries, ROOM)
    left = len(entries) - len(shown)
    return [*shown, f"{left} more left out: fix these, then call again"] if left else shown


def name_list(names: list[str] | tuple[str, ...]) -> str:
    return clip(", ".join(names), 1000)
