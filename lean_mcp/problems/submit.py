"""Makes a submission of a call's arguments, and gives its verdict with or without a receipt."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.results import Stopped
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems import statements
from lean_mcp.problems.judging import judge_submission
from lean_mcp.problems.libraries import build_imports, changed_libraries, with_library
from lean_mcp.problems.policy import policy_with_answers
from lean_mcp.problems.renewal import renewed
from lean_mcp.problems.submission import Submission
from lean_mcp.store.receipt import Receipt, sha256
from safeverify.problem import InvalidProblem
from safeverify.verdict import Verdict


class InvalidStatement(LeanMcpError):
    """No submission to it can be judged."""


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
        with statement_errors():
            locked = await renewed(ws, await statements.find(ws, problem), timeout)
        if code is None and locked.working_file:
            code = ws.source(locked.working_file).text
        return Submission(locked, ws.accept(code or ""))
    if statement is None or problem is not None:
        raise LeanMcpError("Give either `problem` (a name from lean_problem) or `statement`.")
    if code is None:
        raise LeanMcpError("With `statement`, give the whole solved file as `code`.")
    given, code = ws.accept(statement, "The statement"), ws.accept(code)
    statement = await with_library(ws, given)
    # The same lines go before both, since a term such as `unreachable!` holds its line's number.
    whole = await with_library(ws, code) if statement != given else code
    paired = await pair(ws, statement, whole, targets=targets, context=context, timeout=timeout)
    return replace(paired, hidden_lines=whole.removesuffix(code).count("\n"))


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
    with statement_errors():
        return Submission(
            await statements.lock_for_call(ws, statement, targets, context, timeout), code
        )


@contextmanager
def statement_errors() -> Iterator[None]:
    try:
        yield
    except InvalidProblem as invalid:
        reasons = "\n".join(invalid.args)
        raise InvalidStatement(f"The statement is not a valid problem:\n{reasons}") from None
    except Stopped as stopped:
        raise LeanMcpError(f"Lean did not finish the statement: {stopped.description}") from None


async def submit(ws: Workspace, submission: Submission, *, timeout: float | None = None) -> Receipt:
    """Judges, and stores the receipt. Raises `Unjudged`."""
    locked, code = submission.locked, submission.code
    verdict = await examine_once(ws, submission, timeout, afresh=True)
    policy = policy_with_answers(ws.settings, locked, submission.answers)
    receipt = Receipt.of(verdict, locked.problem, code, ws.project, policy)
    ws.store.record(locked.name, locked.problem.source, receipt, code)
    return receipt


async def examine_once(
    ws: Workspace, submission: Submission, timeout: float | None, *, afresh: bool = False
) -> Verdict:
    """`examine`, unless a named problem's code has passed and nothing that it reads differs."""
    locked, code = submission.locked, submission.code
    if locked.name is None:
        return await examine(ws, submission, timeout=timeout)
    passed, problem = ws.verdicts, locked.problem
    stamps = [await build_imports(ws, t, locked.context) for t in (problem.source, code)]
    asked = (locked.name, sha256(problem.source), problem.chosen, repr(locked.versions))
    key = (*asked, sha256(code), repr(submission.answers), *stamps)
    if key in passed and not afresh and not await changed_libraries(ws, locked):
        return passed[key]
    passed.pop(key, None)
    judged = await judge_submission(ws, submission, timeout)
    if not (judged.verdict.violations or judged.volatile) and all(stamps):
        passed[key] = judged.verdict
    return judged.verdict


async def examine(
    ws: Workspace, submission: Submission, *, sketch: bool = False, timeout: float | None = None
) -> Verdict:
    """The verdict, unrecorded. The code is legal if there is no violation. Raises `Unjudged`."""
    return (await judge_submission(ws, submission, timeout, sketch=sketch)).verdict
