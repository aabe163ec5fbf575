"""Runs one theorem of a text with other proofs, and says whether one is as good as the first."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lean_mcp.api.fixes.proof_tree import ProofTree, Syntax
from lean_mcp.api.race import GRACE_SECONDS, free_lanes
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Declaration, ListDeclarations
from lean_mcp.engine.operations.proof_steps import ListStatements
from lean_mcp.engine.operations.racing import Entrant, Finish, Move
from lean_mcp.engine.operations.rehearsing import RaceFromStep, Rehearse, RehearsedRun
from lean_mcp.engine.results import Note
from lean_mcp.engine.source import Source, offset_of


@dataclass(frozen=True)
class Rehearsal:
    ws: Workspace
    source: Source
    declaration: Declaration

    @property
    def body(self) -> str:
        """From its `:=` or first alternative on."""
        return self.source.text.encode()[self.declaration.body : self.declaration.end].decode()

    async def run(
        self, body: str, timeout: float | None, heartbeats: int | None = None
    ) -> ProofTree | None:
        """None if it is no theorem or example, or if `body` does not parse there."""
        place = self.declaration
        request = Rehearse(place.line, (place.body, place.end), body, heartbeats)
        run = (await self.ws.engine.call(request, self.source, timeout)).run
        if run is None:
            return None
        before = self.source.text.encode()[: place.body].decode()

        def at(line: int, column: int) -> int:
            return offset_of(before + body, (line, column)) - len(before)

        warnings = (note for note in run.result.notes if note.severity == "warning")
        spans = {(at(n.line, n.column), at(n.end_line, n.end_column)) for n in warnings}
        return ProofTree(body, run, spans)

    async def race(
        self, tree: ProofTree, step: Syntax, moves: Sequence[Move], seconds: float
    ) -> list[Finish | None]:
        """On the goal before a step. It ends with the first of the moves that closes that goal."""
        place, milliseconds = self.declaration, max(1, round(seconds * 1000))
        request = RaceFromStep(
            place.line,
            None,
            (),
            [Entrant(move) for move in moves],
            milliseconds=milliseconds,
            lanes=free_lanes(self.ws),
            patience=milliseconds,
            verbose=False,
            over=(place.body, place.end),
            paste=tree.text,
            step=step.passes[0].start,
        )
        reply = await self.ws.engine.call(request, self.source, seconds + GRACE_SECONDS)
        return reply.found or [None] * len(moves)


async def prepare_rehearsals(ws: Workspace) -> None:
    """Waits for the parts that tidying needs, so that their build takes none of its time."""
    await ws.engine.prepare(Rehearse, ListDeclarations, ListStatements)


def complaints(notes: Iterable[Note]) -> Counter[tuple[str, str]]:
    """The errors and warnings, in a form that a change elsewhere in the text leaves alone."""
    return Counter((n.severity, n.text.partition("\n")[0]) for n in notes if n.severity != "info")


def as_good(new: RehearsedRun, old: RehearsedRun) -> bool:
    """No slower, with no new error, warning or axiom, and with the same goal at each `sorry`."""
    return (
        new.heartbeats <= old.heartbeats
        and complaints(new.result.notes) <= complaints(old.result.notes)
        and set(new.axioms) <= set(old.axioms)
        and new.result.sorry == old.result.sorry
        and [hole.goal for hole in new.result.goals] == [hole.goal for hole in old.result.goals]
    )
