"""`lean_submit` and `lean_legality`: one examination, so the two cannot disagree about a rule."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.engine.operations.request import WorkerFailure
from lean_mcp.engine.results import Stopped
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems import statements
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.trusted_libraries import in_no_library
from lean_mcp.settings import Settings
from lean_mcp.store.database import OWN, PINNED, Locked
from lean_mcp.store.receipt import Receipt, sha256
from lean_mcp.system.process import ChildDied
from safeverify import answers, facts, legality, rules
from safeverify.problem import InvalidProblem
from safeverify.verdict import Policy, Rule, Verdict, Violation
from safeverify.worker_export import FORMAT, Export

_ATTEMPTS = 3  # A judge that the user or the system kills says nothing about the proof.
CHANGED = {Rule.MISSING, Rule.STATEMENT, Rule.DEFINITION, Rule.DISPROOF}
UNDECIDED = {Rule.CRASH, Rule.DATA, Rule.ENVIRONMENT}


class InvalidStatement(LeanMcpError):
    """No submission to it can be judged."""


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
        with _statement_errors():
            locked = await renewed(ws, await statements.find(ws, problem), timeout)
        if code is None and locked.working_file:
            code = ws.source(locked.working_file).text
        return Submission(locked, ws.accept(code or ""))
    if statement is None or problem is not None:
        raise LeanMcpError("Give either `problem` (a name from lean_problem) or `statement`.")
    if code is None:
        raise LeanMcpError("With `statement`, give the whole solved file as `code`.")
    given, code = ws.accept(statement, "The statement"), ws.accept(code)
    statement = await statements.with_library(ws, given)
    imports = await statements.library_for(ws, code) if statement != given else ""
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
    with _statement_errors():
        return Submission(
            await statements.lock_for_call(ws, statement, targets, context, timeout), code
        )


@contextmanager
def _statement_errors() -> Iterator[None]:
    try:
        yield
    except InvalidProblem as invalid:
        reasons = "\n".join(invalid.args)
        raise InvalidStatement(f"The statement is not a valid problem:\n{reasons}") from None
    except Stopped as stopped:
        raise LeanMcpError(f"Lean did not finish the statement: {stopped.description}") from None


async def renewed(ws: Workspace, locked: Locked, timeout: float | None) -> Locked:
    """A problem that an earlier release locked, locked again with all its obligations.

    Raises `InvalidProblem`, `Stopped`, or `Unjudged` if its text no longer means what it did.
    """
    problem = locked.problem
    if problem.export.format >= FORMAT:
        return locked
    if changes := await differences(ws, locked, problem.source, timeout):
        raise Unjudged(*(replace(change, rule=Rule.ENVIRONMENT) for change in changes))
    file = locked.working_file
    new = await statements.lock(
        ws, problem.source, problem.chosen, locked.context, timeout, beside=file, may_pin=False
    )
    first = {name: version for name, version in locked.versions.items() if name == OWN}
    locked = replace(locked, problem=new.problem, versions=new.versions | first)
    ws.store.renew(locked)
    return locked


async def differences(
    ws: Workspace, locked: Locked, text: str, timeout: float | None
) -> list[Violation]:
    """How a text, whatever its proofs, differs from a problem. Raises `Unjudged` if unknown."""
    exported = await _export(ws, Submission(locked, text), timeout)
    if isinstance(exported, Verdict):
        raise Unjudged(*exported.violations)
    found = (await judge(ws, locked, exported, timeout=timeout)).violations
    if faults := [v for v in found if v.rule in {*UNDECIDED, Rule.TIMEOUT}]:
        raise Unjudged(*faults)
    return [v for v in found if v.rule in CHANGED - {Rule.DISPROOF}]


async def submit(ws: Workspace, submission: Submission, *, timeout: float | None = None) -> Receipt:
    """Judges, and stores the receipt. Raises `Unjudged`."""
    locked, code = submission.locked, submission.code
    verdict = await examine_once(ws, submission, timeout, afresh=True)
    policy = _policy(ws, locked, submission.answers)
    receipt = Receipt.of(verdict, locked.problem, code, ws.project, policy)
    ws.store.record(locked, receipt, code)
    return receipt


async def examine_once(
    ws: Workspace, submission: Submission, timeout: float | None, *, afresh: bool = False
) -> Verdict:
    """`examine`, unless a named problem's code has passed and nothing that it reads differs."""
    locked, code = submission.locked, submission.code
    if locked.name is None:
        return await examine(ws, submission, timeout=timeout)
    passed, problem = ws.verdicts, locked.problem
    stamps = [await statements.build_imports(ws, t, locked.context) for t in (problem.source, code)]
    asked = (locked.name, sha256(problem.source), problem.chosen, repr(locked.versions))
    key = (*asked, sha256(code), repr(submission.answers), *stamps)
    if key in passed and not afresh and not await statements.changed_libraries(ws, locked):
        return passed[key]
    passed.pop(key, None)
    verdict, volatile = await _examined(ws, submission, False, timeout)
    if not (verdict.violations or volatile) and all(stamps):
        passed[key] = verdict
    return verdict


async def examine(
    ws: Workspace, submission: Submission, *, sketch: bool = False, timeout: float | None = None
) -> Verdict:
    """The verdict, unrecorded. The code is legal if there is no violation. Raises `Unjudged`."""
    return (await _examined(ws, submission, sketch, timeout))[0]


async def _examined(
    ws: Workspace, submission: Submission, sketch: bool, timeout: float | None
) -> tuple[Verdict, bool]:
    """Also whether the code may have read more than its imports."""
    exported = await elaborate(ws, submission, timeout)
    if isinstance(exported, Verdict):
        return submission.located(exported), True
    locked, given = submission.locked, submission.answers
    verdict = await judge(ws, locked, exported, given, sketch=sketch, timeout=timeout)
    return submission.located(decided(verdict)), exported.volatile


def decided(verdict: Verdict) -> Verdict:
    """Raises `Unjudged` if nothing is wrong but that the judge could not do its work."""
    if verdict.violations and all(v.rule in UNDECIDED for v in verdict.violations):
        raise Unjudged(*verdict.violations)
    return verdict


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
    exported = await _export(ws, submission, timeout)
    if isinstance(exported, Verdict) and exported.violations[0].rule is Rule.CRASH:
        # What earlier texts left in that process may have been the cause. This one is new.
        exported = await _export(ws, submission, timeout)
    if isinstance(exported, Verdict) and exported.violations[0].rule in (Rule.CRASH, Rule.IMPORT):
        # The code is to blame only if a worker gets through the statement in its place.
        control = await _export(ws, replace(submission, code=problem.source), timeout)
        if isinstance(control, Verdict):
            raise Unjudged(*control.violations)
    return exported


async def _export(ws: Workspace, submission: Submission, timeout: float | None) -> Export | Verdict:
    locked, code, hidden = submission.locked, submission.code, submission.hidden_lines
    try:
        return await statements.export_for(
            ws, locked, code, timeout, submitted=True, hidden_lines=hidden
        )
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
    seconds, loading = timeout or ws.settings.timeout, False
    try:
        if changed := await statements.changed_libraries(ws, locked):
            return Verdict.rejected(Violation(Rule.ENVIRONMENT, None, changed))
        problem, objection = await statements.as_filled(ws, locked, exported, timeout)
        texts = answers.expected_texts(problem, exported, policy)
        answered = await statements.variants(ws, locked, texts, timeout)
        modules, build = (
            facts.modules_for(problem.export, exported),
            locked.versions.get(PINNED, ""),
        )
        added = modules - facts.modules_for(problem.export)
        if build and (own := in_no_library(ws.project, added)):
            raise facts.BadData(f"{own[0]} is no library's module")
        for retries in reversed(range(_ATTEMPTS)):
            try:
                async with ws.judges.lease(modules, build=build) as leased:
                    activity().status = "The judge is re-checking the proof"
                    loading = True
                    await leased.warm(problem, max(seconds, ws.settings.timeout))
                    loading = False
                    with anyio.fail_after(seconds):
                        found = await facts.gather(leased, problem, exported, answered)
                break
            except ChildDied as death:
                if not (retries and death.from_outside):
                    raise
    except Stopped as stopped:
        why = f"Lean did not finish the statement: {stopped.description}"
        fault = Violation(Rule.CRASH, None, why)
    except ImportsFailed:
        fault = Violation(Rule.ENVIRONMENT, None, "the problem's imports no longer build")
    except TimeoutError:
        fault = Violation(Rule.TIMEOUT, None, f"after {seconds:g} s in the kernel's re-check")
        if loading:
            fault = Violation(Rule.CRASH, None, "the judge did not load the imports in time")
    except ChildDied as death:
        fault = Violation(Rule.CRASH, None, f"the judge {death.reason}", (death.output[-300:],))
    except facts.BadData as error:
        fault = Violation(Rule.DATA, None, str(error))
    else:
        verdict = rules.decide(problem, exported, found, answered, policy, sketch=sketch)
        if objection and any(v.rule in CHANGED for v in verdict.violations):
            return Verdict.rejected(objection, *verdict.violations)
        return verdict
    return Verdict.rejected(fault, *legality.violations(problem, exported, policy))
