"""Turns a proof with `sorry`s inside into a sketch: each becomes a lemma, with its context."""

import itertools
import textwrap
from collections.abc import Iterator

from pydantic import BaseModel

from lean_mcp.api.plan_check import InnerSorry
from lean_mcp.api.plan_code import Code
from lean_mcp.api.plan_desk import Desk, Refused, last_part
from lean_mcp.problems.plan import Plan

_WIDTH = 100


class _Gap(BaseModel, frozen=True):
    """As `Worker/PlanLift.lean` gives it."""

    start: int
    stop: int
    tactic: bool
    error: str = ""
    binders: tuple[str, ...] = ()
    claim: str = ""
    arguments: tuple[str, ...] = ()
    renamed: bool = False
    """Some arguments have no name that can be written until `expose_names` has run."""
    universes: tuple[str, ...] = ()

    def lemma(self, name: str) -> str:
        lines = [
            f"theorem {name}" + (f".{{{', '.join(self.universes)}}}" if self.universes else "")
        ]
        for part in (*self._grouped(), ":", self.claim):
            if part == ":" or ("\n" not in part and len(lines[-1]) + len(part) < _WIDTH):
                lines[-1] += f" {part}"
            else:
                lines += textwrap.indent(part, "    ").split("\n")
        return "\n".join(lines) + " := by\n  sorry\n\n"

    def _grouped(self) -> Iterator[str]:
        """`(a b : T)` for `(a : T) (b : T)`."""
        parts = (binder.partition(" : ") for binder in self.binders)
        for (_, rest), group in itertools.groupby(
            parts, key=lambda p: (p[0][0] == "[" and p, p[2])
        ):
            yield "{} : {}".format(
                " ".join(name[bool(i) :] for i, (name, *_) in enumerate(group)), rest
            )

    def use(self, name: str) -> str:
        call = " ".join([name, *self.arguments])
        if self.renamed:
            return f"({'' if self.tactic else 'by '}expose_names; exact {call})"
        return f"exact {call}" if self.tactic else f"({call})"


async def lifted(desk: Desk, plan: Plan, code: Code, holed: InnerSorry) -> str:
    """The code with the new lemmas, each before the theorem that it came from."""
    script, base = code.script, len(holed.context.text.encode())
    request = {"bytes": [base + command.start for command in holed.commands]}
    source = desk.source(holed.context, script.text())
    reply = await (await desk.ws.engine()).call("lift", source, request, desk.timeout)
    gaps = list(dict.fromkeys(map(_Gap.model_validate, reply["sorries"])))
    # The tactic expands to the term, at the same place.
    gaps = [g for g in gaps if g.tactic or not any(t.tactic and t.start == g.start for t in gaps)]
    if failed := [
        f"line {code.sent_line(script.line(g.start - base))}: {g.error}" for g in gaps if g.error
    ]:
        raise Refused(*(f"cannot lift the sorry at {why}" for why in failed))
    taken = {word for node in plan.nodes.values() for word in node.words}
    taken = taken.union(*(command.words for command in script.commands))
    parts, at = [], 0
    for command in holed.commands:
        inside = [gap for gap in gaps if command.start <= gap.start - base < command.stop]
        if not inside:
            raise Refused(
                f"{command.name} has a sorry that is not written out, so it cannot be lifted"
            )
        stem = last_part(command.name) if last_part(command.name).isidentifier() else "step"
        fresh = (name for n in itertools.count(1) if (name := f"{stem}_{n}") not in taken)
        names = dict(zip(sorted(inside, key=lambda gap: gap.start), fresh, strict=False))
        taken.update(names.values())
        parts += [script.text(at, command.start), *(gap.lemma(n) for gap, n in names.items())]
        at = command.start
        # After `<;>`, one sorry stands for several goals.
        for (start, stop), group in itertools.groupby(names, lambda gap: (gap.start, gap.stop)):
            uses = [gap.use(names[gap]) for gap in group]
            parts += [
                script.text(at, start - base),
                f"(first | {' | '.join(uses)})" if uses[1:] else uses[0],
            ]
            at = stop - base
    return "".join([*parts, script.text(at)])
