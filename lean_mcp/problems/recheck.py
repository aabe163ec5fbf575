"""Has a judge process re-check what a worker exported, and applies the rules to its findings."""

from collections.abc import Mapping

import anyio
from anyio.lowlevel import checkpoint

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.engine.judges import Judge, SlowImports
from lean_mcp.engine.results import Stopped
from lean_mcp.problems.libraries import changed_libraries
from lean_mcp.problems.policy import policy_with_answers
from lean_mcp.problems.variants import as_filled, variants
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.trusted_libraries import hides_toolchain, in_no_library
from lean_mcp.store.database import PINNED, Locked
from lean_mcp.system.process import ChildDied
from safeverify import answers, facts, legality, rules
from safeverify.verdict import Rule, Verdict, Violation
from safeverify.worker_export import Export

_STATUS = "The judge is re-checking the proof"

CHANGED = {Rule.MISSING, Rule.STATEMENT, Rule.DEFINITION, Rule.DISPROOF}
UNDECIDED = {Rule.CRASH, Rule.DATA, Rule.ENVIRONMENT}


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
    problem, policy = locked.problem, policy_with_answers(ws.settings, locked, given)
    seconds = timeout or ws.settings.timeout
    bv_decide = policy.bv_decide and not hides_toolchain(ws.project)

    async def gather(process: Judge) -> facts.Facts:
        activity().status = _STATUS
        with anyio.fail_after(seconds):
            return await facts.gather(process, problem, exported, answered, bv_decide=bv_decide)

    try:
        if changed := await changed_libraries(ws, locked):
            return Verdict.rejected(Violation(Rule.ENVIRONMENT, None, changed))
        problem, objection = await as_filled(ws, locked, exported, timeout)
        texts = answers.expected_texts(problem, exported, policy)
        answered = await variants(ws, locked, texts, timeout)
        modules = facts.modules_for(problem.export, exported)
        build = locked.versions.get(PINNED, "")
        added = modules - facts.modules_for(problem.export)
        if build and (own := in_no_library(ws.project, added)):
            raise facts.BadData(f"{own[0]} is no library's module")
        activity().status = _STATUS
        found = await ws.judges.run(gather, problem, modules, build=build, load_seconds=seconds)
    except Stopped as stopped:
        why = f"Lean did not finish the statement: {stopped.description}"
        fault = Violation(Rule.CRASH, None, why)
    except ImportsFailed:
        fault = Violation(Rule.ENVIRONMENT, None, "the problem's imports no longer build")
    except TimeoutError:
        fault = Violation(Rule.TIMEOUT, None, f"after {seconds:g} s in the kernel's re-check")
    except SlowImports as slow:
        fault = Violation(Rule.CRASH, None, str(slow))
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


async def warm_judge(ws: Workspace, locked: Locked) -> None:
    """A background task: has a judge import the libraries and walk what the statement rests on."""
    problem, build = locked.problem, locked.versions.get(PINNED, "")
    modules = facts.modules_for(problem.export)
    await ws.judges.run(lambda _: checkpoint(), problem, modules, build=build)
