"""Turns a proof with `sorry`s inside into a sketch: each becomes a lemma, with its context.

In a failed attempt, each step that fails first becomes a `sorry`.
"""

import itertools
import textwrap
from collections.abc import Iterator
from dataclasses import replace

import anyio

from lean_mcp.api.fixes.isolate import isolate
from lean_mcp.api.fixes.rewrites import LineNote, Revision
from lean_mcp.engine.operations.exporting import Gap, LiftSorries
from lean_mcp.engine.source import position_of
from lean_mcp.plans.elaborate import InnerSorry, context_for
from lean_mcp.plans.graph import Plan
from lean_mcp.plans.new_code import NewCode
from lean_mcp.plans.plan_session import CodeRefused, PlanSession, last_part

_WIDTH = 100


def _lemma(gap: Gap, name: str) -> str:
    lines = [f"theorem {name}" + (f".{{{', '.join(gap.universes)}}}" if gap.universes else "")]
    for part in (*_grouped(gap), ":", gap.claim):
        if part == ":" or ("\n" not in part and len(lines[-1]) + len(part) < _WIDTH):
            lines[-1] += f" {part}"
        else:
            lines += textwrap.indent(part, "    ").split("\n")
    omit = [f"omit {' '.join(gap.included)} in"] if gap.included else []
    return "\n".join([*omit, *lines]) + " := by\n  sorry\n\n"


def _grouped(gap: Gap) -> Iterator[str]:
    """`(a b : T)` for `(a : T) (b : T)`."""
    parts = (binder.partition(" : ") for binder in gap.binders)
    for (_, rest), group in itertools.groupby(parts, key=lambda p: (p[0][0] == "[" and p, p[2])):
        yield "{} : {}".format(
            " ".join(name[bool(i) :] for i, (name, *_) in enumerate(group)), rest
        )


def _use(gap: Gap, name: str) -> str:
    call = " ".join([name, *gap.arguments])
    if gap.renamed:
        return f"({'' if gap.tactic else 'by '}expose_names; exact {call})"
    return f"exact {call}" if gap.tactic else f"({call})"


async def isolated(session: PlanSession, plan: Plan, code: NewCode) -> tuple[str, list[LineNote]]:
    """The code with `sorry` for each step that fails, and those steps at their sent lines."""
    context, _ = context_for(session, plan, code)
    source = session.source(context, code.script.text())
    source = replace(source, document=f"plan {session.locked.name} attempt")
    seconds, base = session.timeout or session.ws.settings.timeout, len(context.text)
    revision = Revision(source, (base, len(source.text)), anyio.current_time() + seconds, seconds)
    await isolate(session.ws, revision, comments=False)
    notes = [
        LineNote(code.sent_line(position_of(source.text, made.start)[0] - context.lines), made.what)
        for rewrites in revision.rounds
        for made in rewrites
    ]
    return revision.source.text[base:], notes


async def lifted(
    session: PlanSession, plan: Plan, code: NewCode, with_sorries: InnerSorry
) -> tuple[str, set[str]]:
    """The code with the new lemmas, each before the command that it came from, and their names."""
    script, base = code.script, len(with_sorries.context.text.encode())
    request = LiftSorries([base + command.extent[0] for command in with_sorries.commands])
    source = session.source(with_sorries.context, script.text())
    reply = await session.ws.engine.call(request, source, session.timeout)
    gaps = list(dict.fromkeys(reply.sorries))
    # The tactic expands to the term, and `stop` to the tactic, at the same place.
    rank = {gap: gap.tactic + gap.rest for gap in gaps}
    gaps = [g for g in gaps if not any(rank[h] > rank[g] and h.start == g.start for h in gaps)]
    owner = {
        g: c for g in gaps for c in with_sorries.commands if c.start <= g.start - base < c.stop
    }
    gaps = sorted(owner, key=lambda gap: gap.start)
    if failed := [
        f"line {code.sent_line(script.line(g.start - base))}: {g.error}" for g in gaps if g.error
    ]:
        raise CodeRefused(*(f"cannot lift the sorry at {why}" for why in failed))
    taken = {word for node in plan.nodes.values() for word in node.words}
    taken = taken.union(*(command.words for command in script.commands))
    names: dict[Gap, str] = {}
    for gap in gaps:
        stem = word if (word := last_part(owner[gap].name)).isidentifier() else "step"
        names[gap] = next(x for n in itertools.count(1) if (x := f"{stem}_{n}") not in taken)
        taken.add(names[gap])
    parts, at = [], 0
    for extent, (command, *_) in itertools.groupby(
        with_sorries.commands, lambda command: command.extent
    ):
        inside = [gap for gap in gaps if owner[gap].extent == extent]
        if not inside:
            raise CodeRefused(
                f"{command.name} has a sorry that is not written out, so it cannot be lifted"
            )
        parts += [script.text(at, extent[0]), *(_lemma(gap, names[gap]) for gap in inside)]
        at = extent[0]
        # After `<;>`, one sorry stands for several goals.
        for (start, stop), same in itertools.groupby(inside, lambda gap: (gap.start, gap.stop)):
            group = list(same)
            uses, each = [_use(gap, names[gap]) for gap in group], "all_goals " * group[0].rest
            parts += [
                script.text(at, start - base),
                f"({each}first | {' | '.join(uses)})" if uses[1:] else each + uses[0],
            ]
            at = stop - base
    return "".join([*parts, script.text(at)]), set(names.values())
