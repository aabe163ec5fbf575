"""The steps from a submission to its verdict, which every caller takes.

A worker elaborates the code, a judge re-checks the export, and a fault of ours raises `Unjudged`.
"""

from dataclasses import dataclass, replace

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.exporting import FirstError
from lean_mcp.engine.operations.request import WorkerFailure
from lean_mcp.engine.results import Stopped
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.exporting import export_for
from lean_mcp.problems.policy import policy_with_answers
from lean_mcp.problems.recheck import UNDECIDED, judge
from lean_mcp.problems.submission import Submission
from lean_mcp.project.lake import ImportsFailed
from safeverify import legality
from safeverify.verdict import Rule, Verdict, Violation
from safeverify.worker_export import FORMAT, Export


class Unjudged(LeanMcpError):
    """The check failed for a reason that is not the code's. There is no verdict to record."""

    def __init__(self, *violations: Violation) -> None:
        first = violations[0]
        super().__init__("\n".join([first.message, *first.details]).strip())
        self.violations = violations

    @property
    def of_project(self) -> bool:
        """The project has to be mended. Otherwise the fault is ours, and may pass."""
        return self.violations[0].rule in (Rule.ENVIRONMENT, Rule.IMPORT)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    """With the line numbers of the caller's code."""
    compiled: bool
    """Lean got to the end of the code with no error."""
    volatile: bool
    """The code may have read more than its imports, so it may get another verdict next time."""


async def judge_submission(
    ws: Workspace,
    submission: Submission,
    timeout: float | None,
    *,
    sketch: bool = False,
    stop_at_errors: bool = False,
) -> Judgement:
    """Raises `Unjudged` if nothing is wrong but that we could not do our work.

    With `stop_at_errors`, code that does not compile is rejected without the judge's findings.
    """
    exported = await elaborate(ws, submission, timeout)
    if isinstance(exported, Verdict):
        return Judgement(submission.located(exported), compiled=False, volatile=True)
    locked, given = submission.locked, submission.answers
    if exported.errors and stop_at_errors:
        policy = policy_with_answers(ws.settings, locked, given)
        verdict = Verdict.rejected(*legality.violations(locked.problem, exported, policy))
    else:
        verdict = await judge(ws, locked, exported, given, sketch=sketch, timeout=timeout)
    if verdict.violations and all(v.rule in UNDECIDED for v in verdict.violations):
        raise Unjudged(*verdict.violations)
    return Judgement(submission.located(verdict), not exported.errors, exported.volatile)


async def elaborate(
    ws: Workspace, submission: Submission, timeout: float | None
) -> Export | Verdict:
    """What a worker makes of the code, or a rejection if the code keeps it from the end.

    Raises `Unjudged` if something else does.
    """
    problem = submission.locked.problem
    if problem.export.format < FORMAT:
        why = "an earlier release locked the problem, and lean_problem says why it is not renewed"
        raise Unjudged(Violation(Rule.ENVIRONMENT, None, why))
    exported = await export_or_reject(ws, submission, timeout)
    if isinstance(exported, Verdict) and exported.violations[0].rule is Rule.CRASH:
        # What earlier texts left in that process may have been the cause. This one is new.
        exported = await export_or_reject(ws, submission, timeout)
    if isinstance(exported, Verdict) and exported.violations[0].rule in (Rule.CRASH, Rule.IMPORT):
        # The code is to blame only if a worker gets through the statement in its place.
        control = await export_or_reject(ws, replace(submission, code=problem.source), timeout)
        if isinstance(control, Verdict):
            raise Unjudged(*control.violations)
    return exported


async def export_or_reject(
    ws: Workspace, submission: Submission, timeout: float | None
) -> Export | Verdict:
    """One try of `elaborate`."""
    locked, code, hidden = submission.locked, submission.code, submission.hidden_lines
    try:
        return await export_for(
            ws,
            locked,
            code,
            timeout,
            submitted=True,
            hidden_lines=hidden,
            for_row=submission.for_row,
        )
    except FirstError as error:
        return Verdict.rejected(legality.lean_error(error.line, str(error)))
    except ImportsFailed as failed:
        return Verdict.rejected(
            *(
                Violation(Rule.IMPORT, None, str(error))
                if error.path
                else Violation(Rule.IMPORT, error.line, error.message)
                for error in failed.errors
            )
        )
    except Stopped as stopped:
        if stopped.loading and stopped.kind == "timeout":
            why = f"Lean did not finish loading the imports: stopped {stopped.description}"
            raise Unjudged(Violation(Rule.TIMEOUT, None, why)) from None
        return Verdict.rejected(Violation(Rule(stopped.kind), None, stopped.description))
    except WorkerFailure as error:
        raise Unjudged(
            Violation(Rule.DATA, None, f"the worker failed: {str(error)[:300]}")
        ) from None
