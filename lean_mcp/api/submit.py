"""`lean_submit` and `lean_legality`: one examination, so the two cannot disagree about a rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import anyio
from pydantic import ValidationError

from lean_mcp.api import locking
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.engine.report import Stopped
from lean_mcp.engine.worker import WorkerFailure
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.receipt import Receipt
from lean_mcp.problems.store import Locked
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.process import ChildDied
from lean_mcp.settings import Settings
from safeverify import answers, facts, legality, rules
from safeverify.export import Export
from safeverify.problem import InvalidProblem
from safeverify.verdict import Policy, Rule, Verdict, Violation

_ATTEMPTS = 3  # A judge that the user or the system kills says nothing about the proof.


class InvalidStatement(LeanMcpError):
    """No submission to it can be judged."""


@dataclass(frozen=True)
class Submission:
    locked: Locked
    code: str
    answers: Mapping[str, str] = field(default_factory=dict)
    """Official answers by hole, from the operator's problem set. Never from an agent."""
    hidden_lines: int = 0
    """The lines that we put before the caller's code."""

    def located(self, verdict: Verdict) -> Verdict:
        """With the line numbers of the caller's code."""
        moved = (
            replace(v, line=v.line and max(1, v.line - self.hidden_lines))
            for v in verdict.violations
        )
        return replace(verdict, violations=tuple(moved))


def _policy(ws: Workspace, locked: Locked, given: Mapping[str, str]) -> Policy:
    """A problem set may name a hole without its namespace."""
    policy, problem = policy_for(ws.settings, locked.name), locked.problem
    holes = [problem.items[i].name for i in problem.holes]
    short = {hole: given[name] for hole in holes for name in given if hole.endswith(f".{name}")}
    return replace(policy, answers={**policy.answers, **short, **given})


def policy_for(settings: Settings, problem: str | None) -> Policy:
    """An answer under `PROBLEM/HOLE` takes the place of one under `HOLE`."""
    prefix = f"{problem}/"
    own = {k.removeprefix(prefix): v for k, v in settings.answers.items() if k.startswith(prefix)}
    supplied = settings.answers | (own if problem else {})
    return Policy(settings.policy == "strict", frozenset(settings.allowed_axioms), supplied)


async def prepare(
    ws: Workspace,
    *,
    problem: str | None = None,
    statement: str | None = None,
    code: str | None = None,
    targets: Sequence[str] = (),
    context: str | None = None,
    timeout: float | None = None,
) -> Submission:
    """The code for a locked `problem`, or for a `statement` read as `lean_problem` reads it."""
    if problem is not None and statement is None:
        locked = await locking.find(ws, problem)
        if code is None and locked.working_file:
            code = (await ws.source(locked.working_file)).text
        return Submission(locked, ws.accept(code or ""))
    if statement is None or problem is not None:
        raise LeanMcpError("Give either `problem` (a name from lean_problem) or `statement`.")
    if code is None:
        raise LeanMcpError("With `statement`, give the whole solved file as `code`.")
    given, code = ws.accept(statement, "The statement"), ws.accept(code)
    statement = await locking.with_library(ws, given)
    imports = await locking.library_for(ws, code) if statement != given else ""
    code = f"{imports}\n{code}" if imports else code
    paired = await pair(ws, statement, code, targets=targets, context=context, timeout=timeout)
    return replace(paired, hidden_lines=1 if imports else 0)


async def pair(
    ws: Workspace,
    statement: str,
    code: str,
    *,
    targets: Sequence[str] = (),
    context: str | None = None,
    timeout: float | None = None,
) -> Submission:
    """Two texts exactly as they are. The statement is locked for this call only."""
    statement, code = ws.accept(statement, "The statement"), ws.accept(code)
    try:
        locked = await locking.lock_for_call(ws, statement, targets, context, timeout)
    except InvalidProblem as invalid:
        reasons = "\n".join(invalid.args)
        raise InvalidStatement(f"The statement is not a valid problem:\n{reasons}") from None
    except Stopped as stopped:
        raise LeanMcpError(f"Lean did not finish the statement: {stopped}") from None
    return Submission(locked, code)


async def submit(ws: Workspace, submission: Submission, *, timeout: float | None = None) -> Receipt:
    """Judges, and stores the receipt."""
    locked, code = submission.locked, submission.code
    verdict = await examine(ws, submission, timeout=timeout)
    policy = _policy(ws, locked, submission.answers)
    receipt = Receipt.of(verdict, locked.problem, code, await ws.project(), policy)
    (await locking.store_of(ws)).record(locked, receipt, code)
    return receipt


async def examine(
    ws: Workspace, submission: Submission, *, sketch: bool = False, timeout: float | None = None
) -> Verdict:
    """The verdict, unrecorded. The code is legal if there is no violation."""
    exported = await elaborate(ws, submission, timeout)
    if isinstance(exported, Verdict):
        return submission.located(exported)
    locked, given = submission.locked, submission.answers
    verdict = await judge(ws, locked, exported, given, sketch=sketch, timeout=timeout)
    return submission.located(verdict)


async def elaborate(
    ws: Workspace, submission: Submission, timeout: float | None
) -> Export | Verdict:
    """What a worker makes of the code, or a rejection if it did not get to the end."""
    locked = submission.locked
    try:
        return await locking.export(
            ws, submission.code, locked.context, locked.problem, timeout, submission.hidden_lines
        )
    except ImportsFailed as failed:
        return Verdict.rejected(
            *(
                Violation(Rule.IMPORT, None, locking.describe(error))
                if error.path
                else Violation(Rule.IMPORT, error.line, error.message)
                for error in failed.errors
            )
        )
    except Stopped as stopped:
        return Verdict.rejected(_unfinished(stopped))
    except (ValidationError, WorkerFailure) as error:
        return Verdict.rejected(
            Violation(Rule.DATA, None, f"the worker failed: {str(error)[:300]}")
        )


async def judge(
    ws: Workspace,
    locked: Locked,
    exported: Export,
    given: Mapping[str, str] = {},
    *,
    sketch: bool = False,
    timeout: float | None = None,
) -> Verdict:
    """The verdict on what a worker exported. It is sound whatever `exported` holds."""
    problem, policy = locked.problem, _policy(ws, locked, given)
    seconds = timeout or ws.settings.timeout
    judges = await (await ws.service(locking.Judging)).judges()
    try:
        if changed := await locking.changed_libraries(ws, locked):
            return Verdict.rejected(Violation(Rule.ENVIRONMENT, None, changed))
        texts = answers.expected_texts(problem, exported, policy)
        answered = await locking.with_answers(ws, locked, texts, timeout)
        for retries in reversed(range(_ATTEMPTS)):
            try:
                async with judges.lease(facts.modules_for(problem.export, exported)) as leased:
                    activity().status = "The judge is re-checking the proof"
                    await leased.warm(problem, max(seconds, ws.settings.timeout))
                    with anyio.fail_after(seconds):
                        found = await facts.gather(leased, problem, exported, answered)
                break
            except ChildDied as death:
                if not (retries and death.from_outside):
                    raise
    except Stopped as stopped:
        fault = _unfinished(stopped)
    except ImportsFailed:
        fault = Violation(Rule.ENVIRONMENT, None, "the problem's imports no longer build")
    except TimeoutError:
        fault = Violation(Rule.TIMEOUT, None, f"after {seconds:g} s in the kernel's re-check")
    except ChildDied as death:
        fault = Violation(Rule.CRASH, None, f"the judge {death.reason}", (death.output[-300:],))
    except facts.BadData as error:
        fault = Violation(Rule.DATA, None, str(error))
    else:
        return rules.decide(problem, exported, found, answered, policy, sketch=sketch)
    return Verdict.rejected(fault, *legality.violations(problem, exported, policy))


def _unfinished(stopped: Stopped) -> Violation:
    return Violation(Rule(stopped.kind), None, stopped.description)
