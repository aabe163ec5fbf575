"""The policy under which a problem is judged, from the settings and the official answers."""

from collections.abc import Mapping
from dataclasses import replace

from lean_mcp.settings import Settings
from lean_mcp.store.database import Locked
from safeverify.verdict import Policy


def policy_for(settings: Settings, problem: str | None) -> Policy:
    """An answer under `PROBLEM/HOLE` takes the place of one under `HOLE`."""
    prefix = f"{problem}/"
    own = {k.removeprefix(prefix): v for k, v in settings.answers.items() if k.startswith(prefix)}
    supplied = settings.answers | (own if problem else {})
    axioms = frozenset(settings.allowed_axioms)
    return Policy(settings.policy == "strict", axioms, supplied, settings.allow_bv_decide)


def policy_with_answers(settings: Settings, locked: Locked, given: Mapping[str, str]) -> Policy:
    """Adds the answers that a problem set gives. It may name a hole without its namespace."""
    policy, problem = policy_for(settings, locked.name), locked.problem
    holes = [problem.items[i].name for i in problem.holes]
    short = {hole: given[name] for hole in holes for name in given if hole.endswith(f".{name}")}
    return replace(policy, answers={**policy.answers, **short, **given})
