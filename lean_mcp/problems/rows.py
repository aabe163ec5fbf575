"""One attempt at one statement, judged for a benchmark or a reward. Nothing is stored.

Every row gets a result, and only `REJECTED` says that a proof failed. `INVALID` is a row that
cannot be judged as it is written, and `FAULT` one that we could not judge: try it again.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import orjson

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems import submit
from lean_mcp.problems.judging import judge_submission
from lean_mcp.problems.recheck import CHANGED, UNDECIDED
from safeverify.verdict import Rule, Verdict, Violation

Word = Literal["ACCEPTED", "DISPROVED", "NEEDS_REVIEW", "REJECTED", "INVALID", "FAULT"]
LAYERS = ("compiles", "same_statement", "legal")

_MOST_REASONS = 20
_LONGEST_TEXT = 4000


@dataclass(frozen=True)
class Row:
    statement: str
    code: str
    """The whole solved file."""
    targets: Sequence[str] = ()
    answers: Mapping[str, str] = field(default_factory=dict)
    """The official answer for each hole."""
    context: str | None = None
    """The file, from the project's root, whose options and module name apply."""

    @property
    def problem(self) -> bytes:
        """All but the code, as JSON."""
        fields = [self.statement, self.targets, self.answers, self.context]
        return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)


@dataclass(frozen=True)
class Reason:
    rule: str
    """One of the judge's rules, or `invalid` or `fault`."""
    line: int | None
    message: str


@dataclass(frozen=True)
class Result:
    """Each layer includes those before it. All three are None if the proof was not judged."""

    verdict: Word
    reasons: tuple[Reason, ...] = ()
    compiles: bool | None = None
    """Lean finished with no error, and no `sorry` is left."""
    same_statement: bool | None = None
    legal: bool | None = None
    answers: dict[str, str] = field(default_factory=dict)
    """What the code put in each hole, unless it was rejected."""
    seconds: float = 0.0

    @classmethod
    def unjudged(cls, verdict: Literal["INVALID", "FAULT"], why: str) -> "Result":
        return cls(verdict, (Reason(verdict.lower(), None, why[:_LONGEST_TEXT]),))

    @classmethod
    def unread(cls, why: str, *, fault: bool) -> "Result":
        """For a row that could not be read. With `fault`, the row is not to blame."""
        return cls.unjudged("FAULT" if fault else "INVALID", why)

    @property
    def fault(self) -> bool:
        return self.verdict == "FAULT"

    @property
    def solved(self) -> bool:
        return self.verdict in ("ACCEPTED", "DISPROVED")

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


async def judge_row(ws: Workspace, row: Row, *, timeout: float | None = None) -> Result:
    """`timeout` is for each of the statement, the code and the kernel's re-check."""
    began = time.perf_counter()
    try:
        result = await _judge(ws, row, timeout)
    except submit.InvalidStatement as invalid:
        result = Result.unjudged("INVALID", str(invalid))
    except LeanMcpError as error:
        result = Result.unjudged("FAULT", str(error))
    except Exception as error:  # noqa: BLE001 - no row, whatever it sets off, may stop the others
        result = Result.unjudged("FAULT", f"{type(error).__name__}: {error}")
    return replace(result, seconds=round(time.perf_counter() - began, 4))


async def _judge(ws: Workspace, row: Row, timeout: float | None) -> Result:
    try:
        statement = ws.accept(row.statement, "The statement")
    except LeanMcpError as error:
        return Result.unjudged("INVALID", str(error))
    try:
        code = ws.accept(row.code)
    except LeanMcpError as error:
        return _result(Verdict.rejected(Violation(Rule.ERROR, None, str(error))), compiles=False)
    submission = await submit.prepare(
        ws,
        statement=statement,
        code=code,
        targets=row.targets,
        context=row.context,
        timeout=timeout,
    )
    submission = replace(submission, answers=row.answers, for_row=True)
    judged = await judge_submission(ws, submission, timeout, stop_at_errors=True)
    has_sorry = any(violation.rule is Rule.SORRY for violation in judged.verdict.violations)
    return _result(judged.verdict, compiles=judged.compiled and not has_sorry)


def _text(violation: Violation) -> str:
    return "\n".join([violation.message, *violation.details])[:_LONGEST_TEXT]


def _result(verdict: Verdict, *, compiles: bool) -> Result:
    rules = {violation.rule for violation in verdict.violations}
    same = compiles and rules.isdisjoint(CHANGED | UNDECIDED | {Rule.TIMEOUT})
    reasons = (Reason(v.rule.value, v.line, _text(v)) for v in verdict.violations[:_MOST_REASONS])
    answers = {answer.name: answer.value[:_LONGEST_TEXT] for answer in verdict.answers}
    return Result(verdict.status.value, tuple(reasons), compiles, same, not rules, answers)
