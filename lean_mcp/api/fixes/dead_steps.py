"""Reads from one run of a proof what it can do without. Nothing here runs Lean."""

from lean_mcp.api.fixes.cuts import Cutter, ProofCut
from lean_mcp.api.fixes.proof_tree import ProofTree, Syntax

DEAD, IDLE, WRAPPER, HINT = "dead step", "idle tactic", "wrapper", "hint"

_ON_PURPOSE = ("show", "change", "done", "guard_", "trace", "fail_if_", "success_if_", "classical")


def on_purpose(tree: ProofTree, tactic: Syntax) -> bool:
    """It is there for the reader, or as a test."""
    return tree.keyword(tactic).startswith(_ON_PURPOSE)


def dead_steps(tree: ProofTree) -> list[ProofCut]:
    """The later ones first. They are likely to compile, but another tactic may miss one."""
    cutter = Cutter(tree)
    for step in reversed(tree.steps):
        if not step.passes:
            continue
        if _is_idle(tree, step) and (cut := cutter.drop_step(step, IDLE)):
            cutter.add(cut)
        elif tree.fact(step) and all(run.unused for run in step.passes):
            cutter.add(without_fact(cutter, step))
        elif _restates_goal(tree, step):
            cutter.add(cutter.unwrap(step, WRAPPER))
        else:
            for link in reversed(step.links):
                if _is_idle(tree, link):
                    cutter.add(cutter.drop_link(step, link, IDLE))
                elif _never_fails(tree, link):
                    cutter.add(cutter.drop_keyword(link, IDLE))
            # A warning on just one hint is a linter's word that it is not used.
            for among in tree.lists(step) if tree.warned else ():
                flagged = [item for item in among.items if (item.start, item.stop) in tree.warned]
                cutter.add(cutter.drop_items(among, flagged, HINT))
    return cutter.cuts


def without_fact(cutter: Cutter, have: Syntax) -> ProofCut | None:
    """Drops a `have`, and the hints and places that name it. None if something else names it."""
    tree = cutter.tree
    mentions = cutter.left(tree.mentions(have))
    cuts = [cutter.drop_step(have, DEAD)]
    for step in tree.steps if mentions else ():
        for among in tree.lists(step) if any(map(step.holds, mentions)) else ():
            if items := [item for item in among.items if any(map(item.holds, mentions))]:
                cuts.append(cutter.drop_items(among, items, HINT))
    made = [cut for cut in cuts if cut]
    removed = tuple(node for cut in made for node in cut.removed)
    if len(made) < len(cuts) or not all(any(n.holds(m) for n in removed) for m in mentions):
        return None
    return ProofCut(DEAD, removed, tuple(edit for cut in made for edit in cut.edits))


def _is_idle(tree: ProofTree, tactic: Syntax) -> bool:
    """Also if it never had a goal to run on."""
    return all(run.idle for run in tactic.passes) and not on_purpose(tree, tactic)


def _never_fails(tree: ProofTree, tactic: Syntax) -> bool:
    """It is a `try` of one tactic that has no need of it."""
    if tree.keyword(tactic) != "try" or "\n" in tree.source(tactic):
        return False
    steps = next((node.steps for node in tactic.walk() if node.steps), [])
    return len(steps) == 1 and all(run.after is not None for run in steps[0].passes)


def _restates_goal(tree: ProofTree, step: Syntax) -> bool:
    if tree.anchor(step) is not step or not (name := tree.fact(step)):
        return False
    if not (inner := tree.proof_steps(step)):
        return [tree.words(later) for later in tree.rest(step)[1:]] == [["exact", name]]
    return [run.target for run in inner[0].passes] == [step.passes[0].target]
