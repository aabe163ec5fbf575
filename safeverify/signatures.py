"""Signatures that grow when a `sorry` is filled.

A definition, instance or example takes the section's variables that its body uses, and a `where`
lemma takes its parent's hypotheses in the same way. A `sorry` uses none and a proof may use any. So
the problem is elaborated again, with each `sorry` using those that the submission added. Whatever
the worker claims, that text adds only hypotheses that were in scope there. It takes the problem's
place if every statement and definition is otherwise the same.
"""

from collections import Counter

from safeverify.problem import Problem
from safeverify.verdict import Rule, Violation
from safeverify.worker_export import Export, Item, Site


def widened_text(problem: Problem, submission: Export) -> str | None:
    """None if the submission adds no such hypothesis."""
    places: dict[tuple[int, int], str] = {}
    for site in problem.export.sites:
        locked = problem.items[site.item]
        if submitted := _counterpart(locked, submission):
            added = Counter(submitted.binders) - Counter(locked.binders)
            if any(key in added for key, _ in site.hypotheses):
                places.setdefault((site.start, site.stop), _sorry_using(site, set(added)))
    return problem.source_with(places) if places else None


def objection(problem: Problem, widened: Problem) -> Violation | None:
    """None if the widened problem asks the same.

    A new argument may break a later use. It may also leave one that means something else: `a = b`
    may come to compare functions, or a statement to pick another instance.
    """
    before, after = problem.meanings, widened.meanings
    changed = [
        name for name in before | after if not before.get(name) or before[name] != after.get(name)
    ]
    if widened.export.errors:
        effect = f"break line {widened.export.errors[0].line} of the problem"
    elif changed:
        effect = f"change the meaning of {', '.join(changed)}"
    elif problem.export.untracked != widened.export.untracked:
        effect = "leave a sorry of the problem unused"
    else:
        return None
    locked = {item.name: len(item.binders) for item in problem.items if item.stated}
    grown = [x.name for x in widened.items if len(x.binders) > locked.get(x.name, len(x.binders))]
    names = ", ".join(grown) or "its declaration"
    message = (
        f"Lean adds the variables that a proof uses to the signature of {names}, and that would "
        f"{effect}. Fill the sorry without them."
    )
    return Violation(Rule.DEFINITION, None, message)


def _counterpart(locked: Item, submission: Export) -> Item | None:
    """An example's number changes if the submission adds one above it."""
    named = [item for item in submission.items if item.name == locked.name]
    if locked.transient:
        named = [x for x in (*named, *submission.items) if x.fingerprint == locked.fingerprint]
    return named[0] if named else None


def _sorry_using(site: Site, keys: set[str]) -> str:
    used, renamed = [], []
    for number, (key, name) in enumerate(site.hypotheses):
        shown = name or f"hidden_hypothesis_{number}"
        renamed += [] if name else [shown]
        used += [f"@{shown}"] if key in keys else []
    tactic = f"exact (sorry : {'_ → ' * len(used)}_) {' '.join(f'({x})' for x in used)}"
    tactic = f"rename_i {' '.join(renamed)}; {tactic}" if renamed else tactic
    return f"({tactic})" if site.tactic else f"(by {tactic})"
