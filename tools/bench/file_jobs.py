"""Jobs on a large real file that both servers have open.

Edits are made on disk, the one way that both servers offer, and each server has its own copy.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from tools.bench.harness import PLAIN, Harness, settle, time_check, timed
from tools.bench.report import Row
from tools.bench.servers import Server, Verdict
from tools.bench.texts import Source

PASS = Verdict("PASS")


@dataclass
class OpenFile:
    bench: Harness
    source: Source  # as it is on disk now
    copies: dict[Server, Path]

    async def change(self, row: Row, source: Source, expected: Verdict) -> None:
        self.source = source
        for server, path in self.copies.items():
            await settle(list(self.copies))
            await time_check(row, server, path, source.text, expected)

    async def prepare(self, row: Row, source: Source, expected: Verdict) -> None:
        """A change that is checked but not timed."""
        untimed = Row(row.job, wrong=row.wrong)
        await self.change(untimed, source, expected)


async def proof_edit(file: OpenFile) -> Row:
    """Breaks a random proof and mends it, by turns: a stale answer is a wrong one."""
    row = Row(f"one line changed in a random proof, {file.source.label}")
    for _ in range((file.bench.rounds + 1) // 2):
        source, number = file.source, next(file.bench.numbers)
        at = file.bench.rng.choice(source.proofs()).first_tactic
        broken = source.with_lines(at, f"  have : {number} = 0 := by decide")
        await file.change(row, broken, Verdict("FAIL", frozenset({at + 1})))
        await file.change(row, source.with_lines(at, f"  have _ := Nat.le_refl {number}"), PASS)
    return row


def _with_lemma(file: OpenFile, statement: str, *proof: str) -> tuple[Source, int]:
    """The file with a new lemma near its middle, and the number of the lemma's first line."""
    at = file.bench.rng.choice(file.source.middle_proofs()).end + 1
    head = f"theorem bench_lemma_{next(file.bench.numbers)} {statement} := by"
    return file.source.with_lines(at, head, *proof, ""), at + 1


async def new_lemma(file: OpenFile) -> Row:
    row = Row(f"a new lemma mid-file, {file.source.label}")
    for number in range(file.bench.slow_rounds * 2):
        statement = f"(x y : Nat) : x + {number} + y = y + (x + {number})"
        source, _ = _with_lemma(file, statement, "  exact Nat.add_comm _ _")
        await file.change(row, source, PASS)
    return row


async def changed_statement(file: OpenFile) -> Row:
    row = Row(f"a changed statement mid-file, {file.source.label}")
    source, line = _with_lemma(file, "(x : Nat) : x ≤ x + 0", "  exact Nat.le_add_right _ _")
    await file.prepare(row, source, PASS)
    for number in range(1, file.bench.slow_rounds * 2 + 1):
        lines = list(source.lines)
        lines[line - 1] = lines[line - 1].replace("x + 0", f"x + {number}")
        await file.change(row, Source(source.label, tuple(lines)), PASS)
    return row


# Whether each one solves the goal. None depends on the file's imports: then servers must agree.
_TACTICS = {
    "omega": None,
    "rfl": False,
    "exact Nat.le_trans (Nat.le_of_lt h) (Nat.le_add_right _ _)": True,
    "simp": None,
    "exact h": False,
    "apply Nat.le_of_lt": False,
    "contradiction": False,
    "apply Nat.le_add_right_of_le (Nat.le_of_lt h)": True,
}


async def tactics(file: OpenFile) -> Row:
    """Leaves a `sorry` in the file, so it is the last job."""
    row = Row(f"8 tactics tried mid-file, {file.source.label}")
    before = file.source
    for number in range(2, file.bench.slow_rounds + 2):
        file.source = before
        source, line = _with_lemma(file, f"(x y : Nat) (h : x < y) : x ≤ y + {number}", "  sorry")
        await file.prepare(row, source, Verdict("SORRY"))
        truth = list(_TACTICS.values())
        for server, path in file.copies.items():
            await settle(list(file.copies))
            solved, seconds = await timed(server.solving(path, line + 1, list(_TACTICS)))
            row.add(server.name, seconds)
            truth = [
                said if fact is None else fact for fact, said in zip(truth, solved, strict=True)
            ]
            row.expect(server.name, solved == truth, f"{row.job}: {solved}")
    return row


async def goals(file: OpenFile) -> Row:
    row = Row(f"goals at a position, {file.source.label}")
    await settle(list(file.copies))
    for proof in file.bench.rng.choices(file.source.proofs(), k=file.bench.rounds * 3):
        targets = []
        for server, path in file.copies.items():
            reply, seconds = await timed(server.goals(path, proof.first_tactic + 1))
            row.add(server.name, seconds)
            row.expect(server.name, "⊢" in reply, f"{row.job}: no goal in {reply!r}")
            # Servers may wrap lines differently, so only the first words are compared.
            targets.append(reply.partition("⊢")[2].split()[:1])
        same = all(target == targets[0] for target in targets)
        row.expect("lean-mcp", same, f"{row.job}: line {proof.first_tactic + 1}: {targets}")
    return row


FILE_JOBS: dict[str, Callable[[OpenFile], Awaitable[Row]]] = {
    "goals": goals,
    "edit": proof_edit,
    "lemma": new_lemma,
    "statement": changed_statement,
    "tactics": tactics,
}


async def run_file_jobs(bench: Harness, jobs: list[str]) -> AsyncIterator[Row]:
    """The first check of each file, which all of these jobs need, and then `jobs`."""
    for source, plain_seconds in bench.sources:
        async with bench.servers() as servers:
            for server in servers:
                await server.run("example : True := trivial")  # one-time set-up is not timed
            file = OpenFile(bench, source, {server: bench.new_file("") for server in servers})
            first = Row(f"first check, {source.label}")
            await file.change(first, source, PASS)
            first.add(PLAIN, plain_seconds)
            yield first
            for name, job in FILE_JOBS.items():
                if name in jobs:
                    yield await job(file)
