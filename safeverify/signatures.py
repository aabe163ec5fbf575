"""Signatures that grow when a `sorry` is filled.

A definition, instance or example takes the section's variables that its body uses, and a `where`
lemma takes its parent's hypotheses in the same way. A `sorry` uses none and a proof may use any. So
the problem is elaborated again, with each `sorry` using those that the submission added. Whatever
the worker claims, that text asks what the problem asked, with hypotheses that were in scope there.
"""

from collections import Counter

from safeverify.export import Export, Item, Site
from safeverify.problem import Problem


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


def asks_the_same(problem: Problem, widened: Problem) -> bool:
    """A new argument may break a later use, as it would in the submission."""

    def asked(p: Problem) -> list[str]:
        return sorted(p.items[i].name for i in p.stated)

    same = asked(problem) == asked(widened) and problem.export.untracked == widened.export.untracked
    return same and not widened.export.errors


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
