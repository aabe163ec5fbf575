"""The text of a verdict and of its violations."""

from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.judging import Unjudged
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, counted, hanging, share
from lean_mcp.server.reply import Reply, ReplyStatus
from safeverify.verdict import Rule, Status, Verdict, Violation

ROOM = MAX_BYTES - 300


def unjudged_reply(status: ReplyStatus, why: Unjudged) -> Reply:
    """What is wrong with the project reads as a violation. A fault of ours is an error."""
    if not why.of_project:
        raise LeanMcpError(
            f"There is no verdict, and nothing is recorded. Call again. Cause: {why}"
        )
    return violations_reply(status, Verdict.rejected(*why.violations))


def verdict_text(verdict: Verdict) -> str:
    return verdict_reply(verdict).text


def verdict_reply(verdict: Verdict) -> Reply:
    match verdict.status:
        case Status.ACCEPTED:
            return _solved_reply("ACCEPTED", verdict)
        case Status.DISPROVED:
            return _solved_reply("DISPROVED", verdict)
        case Status.REJECTED:
            return violations_reply("REJECTED", verdict)
        case Status.NEEDS_REVIEW:
            answers = [
                hanging(f"{answer.name} := ", "\n".join([answer.value, *answer.sources]))
                for answer in verdict.answers
                if answer.needs_review
            ]
            why = "the proofs hold, but a person must judge an answer that is no literal"
            return Reply.of("NEEDS_REVIEW", why, *certificates_text(verdict), *fitted(answers))


def _solved_reply(status: ReplyStatus, verdict: Verdict) -> Reply:
    lines = []
    if verdict.disproved and verdict.proved:
        lines.append(f"proved: {name_list(verdict.proved)}")
    if verdict.axioms:
        lines.append(f"axioms: {name_list(verdict.axioms)}")
    return Reply.of(
        status, name_list(verdict.disproved or verdict.proved), *lines, *certificates_text(verdict)
    )


def certificates_text(verdict: Verdict) -> list[str]:
    count = len(verdict.certificates)
    return [f"bv_decide: {counted(count, 'certificate')} checked by the judge"] if count else []


def timeout_reply(verdict: Verdict) -> Reply | None:
    """None unless the submission ran out of time."""
    late = (violation for violation in verdict.violations if violation.rule is Rule.TIMEOUT)
    return next((Reply.of("TIMEOUT", violation.message) for violation in late), None)


def violations_reply(status: ReplyStatus, verdict: Verdict) -> Reply:
    lines = fitted([_violation_text(violation) for violation in verdict.violations])
    return Reply.of(status, counted(len(verdict.violations), "violation"), *lines)


def _violation_text(violation: Violation) -> str:
    place = f"line {violation.line} " if violation.line else ""
    return hanging(f"{place}{violation.rule}: ", "\n".join([violation.message, *violation.details]))


def fitted(entries: list[str], room: int = ROOM, least: int = 120) -> list[str]:
    shown = share(entries, room, least)
    left = len(entries) - len(shown)
    return [*shown, f"{left} more left out: fix these, then call again"] if left else shown


def name_list(names: list[str] | tuple[str, ...]) -> str:
    return clip(", ".join(names), 1000)
