"""Jobs on small or generated texts. Each starts servers of its own."""

import re
import sys
from collections.abc import Awaitable, Callable

import anyio

from tools.bench.harness import PLAIN, Harness, settle, time_check, timed
from tools.bench.report import OURS, Row
from tools.bench.servers import Server, Verdict
from tools.bench.texts import Source, generated, long_proof

PASS = Verdict("PASS")


def _inequality(bench: Harness, proof: str | None = None) -> str:
    """A theorem that no server has seen before."""
    number = next(bench.numbers)
    kind, tactic = ("ℝ", "linarith") if bench.has_mathlib else ("Nat", "omega")
    statement = f"(x y : {kind}) (h : 2 * x + {number} ≤ y) (g : 0 ≤ x) : x < y + 1"
    return f"theorem bound_{number} {statement} := by\n  {proof or tactic}\n"


async def _warm(bench: Harness, servers: list[Server]) -> None:
    for server in servers:
        await server.run(bench.header + _inequality(bench))
    await settle(servers)


async def new_file(bench: Harness) -> Row:
    row = Row("a new small file whose imports are warm")
    async with bench.servers() as servers:
        for server in servers:
            await server.check(bench.new_file(bench.header + _inequality(bench)))
        for _ in range(bench.rounds):
            text = bench.header + _inequality(bench)
            for server in servers:
                await settle(servers)
                await time_check(row, server, bench.new_file(""), text, PASS)
    return row


async def two_headers(bench: Harness) -> Row:
    row = Row("snippets alternating between two headers")
    headers = [bench.header, "import Std.Data.HashMap\n"]
    async with bench.servers() as servers:
        for server in servers:
            await settle(servers)
            for turn in range(bench.rounds + 2):
                number = 1000 + next(bench.numbers)
                code = f"{headers[turn % 2]}#eval {number} * {number}"
                (verdict, output), seconds = await timed(server.run(code))
                right = verdict == PASS and str(number * number) in output
                row.expect(server.name, right, f"{row.job}: {output}")
                if turn >= 2:
                    row.add(server.name, seconds)
    return row


async def warm_snippet(bench: Harness) -> Row:
    row = Row(f"a warm `{'linarith' if bench.has_mathlib else 'omega'}` snippet")
    samples = bench.rounds * 3
    async with bench.servers() as servers:
        await _warm(bench, servers)
        for server in servers:
            for _ in range(samples):
                code = bench.header + _inequality(bench)
                (verdict, output), seconds = await timed(server.run(code))
                row.add(server.name, seconds)
                row.expect(server.name, verdict == PASS, f"{row.job}: {output}")
    # Lean's own work: the clock read between such theorems, in one file checked on one thread.
    clock = "#eval IO.monoNanosNow\n"
    theorems = "".join(clock + clock + _inequality(bench) for _ in range(samples + 1))
    output = await bench.lean_output(
        f"{bench.header}set_option Elab.async false\n{theorems}{clock}"
    )
    ticks = [int(tick) / 1e9 for tick in re.findall(r"^\d+$", output, re.MULTILINE)]
    row.expect(PLAIN, len(ticks) == 2 * samples + 3, f"{row.job}: {output}")
    for first, second, third in zip(ticks[2:-1:2], ticks[3::2], ticks[4::2], strict=True):
        row.add("Lean's own work", (third - second) - (second - first))
    return row


async def memory(bench: Harness) -> Row:
    row = Row("private memory after 8 files with one header", unit="MB")
    async with bench.servers() as servers:
        for server in servers:
            for _ in range(8):
                path, text = bench.new_file(""), bench.header + _inequality(bench)
                await time_check(Row(row.job, wrong=row.wrong), server, path, text, PASS)
            await settle(servers)
            row.add(server.name, server.private_megabytes())
    return row


async def startup(bench: Harness) -> Row:
    row = Row("start to `tools/list`")
    for _ in range(bench.slow_rounds * 2 + 1):
        for kind, launch in bench.launches:
            async with kind.start(launch, bench.project.root) as server:
                row.add(server.name, server.startup)
        sdk = "import os, mcp.server.mcpserver; os._exit(0)"
        _, seconds = await timed(anyio.run_process([sys.executable, "-c", sdk]))
        row.add("importing the SDK", seconds)
    return row


async def proof_end(bench: Harness) -> Row:
    row = Row("an edit at the end of a 200-line proof")
    async with bench.servers() as servers:
        await _warm(bench, servers)
        for server in servers:
            path = bench.new_file("")
            text = bench.header + long_proof(100, "omega")
            who = "lean-mcp's first check" if server.name == OURS else None
            await time_check(row if who else Row(row.job), server, path, text, PASS, who)
            for _ in range(bench.rounds):
                last = f"exact (fun _ : Nat => Nat.add_comm a b) {next(bench.numbers)}"
                await time_check(row, server, path, bench.header + long_proof(100, last), PASS)
            await settle(servers)
    return row


class _Editor:
    """Breaks and mends random proofs of a generated file, by turns."""

    def __init__(self, bench: Harness, server: Server, source: Source) -> None:
        self._bench, self._server = bench, server
        self._lines, self._proofs = list(source.lines), source.proofs()
        self._path = bench.new_file(source.text)

    async def open(self, row: Row) -> None:
        verdict = await self._server.check(self._path)
        row.expect(OURS, verdict == PASS, f"{row.job}: first check: {verdict}")

    async def edit_twice(self, row: Row, who: str) -> None:
        at = self._bench.rng.choice(self._proofs).end - 1
        number = next(self._bench.numbers)
        for tactic, expected in [
            (f"exact Nat.le_refl {number}", Verdict("FAIL", frozenset({at + 1}))),
            (f"exact (fun _ : Nat => Nat.add_le_add_left (by decide) b) {number}", PASS),
        ]:
            self._lines[at] = f"  {tactic}"
            await time_check(row, self._server, self._path, "\n".join(self._lines), expected, who)


async def scale(bench: Harness) -> Row:
    row = Row("a proof edit in a 10,000-line generated file")
    async with bench.servers(peer=False) as (server,):
        for lines, who in [(10_000, OURS), (1_000, "lean-mcp on 1,000 lines")]:
            editor = _Editor(bench, server, generated(lines))
            await editor.open(row)
            for _ in range(bench.rounds * 2):
                await editor.edit_twice(row, who)
    return row


async def soak(bench: Harness) -> Row:
    row = Row(f"private memory after {bench.edits:,} edits", unit="MB")
    checks = Row(row.job, wrong=row.wrong)
    async with bench.servers(peer=False) as (server,):
        editor = _Editor(bench, server, generated(1_000))
        await editor.open(row)
        for pair in range(1, bench.edits // 2 + 1):
            await editor.edit_twice(checks, OURS)
            if pair == max(1, bench.edits // 20):
                row.add(f"lean-mcp after {pair * 2:,}", server.private_megabytes())
        row.add(OURS, server.private_megabytes())
    return row


async def submit(bench: Harness) -> Row:
    row = Row("a warm `lean_submit` of a new problem")

    def problem(proof: str, number: int) -> str:
        if bench.has_mathlib:
            claim = f"(a b : ℝ) : 2 * a * b ≤ a ^ 2 + b ^ 2 + {number}"
        else:
            claim = f"(a b : Nat) (h : a < b) : 2 * a + 1 < 2 * b + {number}"
        return f"{bench.header}theorem goal_{number} {claim} := by\n  {proof}\n"

    proof = "nlinarith [sq_nonneg (a - b)]" if bench.has_mathlib else "omega"
    async with bench.servers(peer=False) as servers:
        for turn in range(bench.rounds + 1):
            number = next(bench.numbers)
            statement, code = problem("sorry", number), problem(proof, number)
            await settle(servers)
            reply, seconds = await timed(
                servers[0].call("lean_submit", statement=statement, code=code)
            )
            row.expect(OURS, reply.startswith("ACCEPTED"), f"{row.job}: {reply}")
            if turn:
                row.add(OURS, seconds)
    for _ in range(bench.slow_rounds * 2 + 1):
        accepted, seconds = await bench.plain_lean(code)
        row.add(PLAIN, seconds)
        row.expect(PLAIN, accepted, f"{row.job}: the proof does not compile")
    return row


async def name_search(bench: Harness) -> Row:
    row = Row("a warm `lean_search` by name")
    queries = {
        "List.length_append": "List.length_append",
        "reverse length list": "List.length_reverse",
        "Nat.add_cmom": "Nat.add_comm",
        "nat.mul_le_mul": "Nat.mul_le_mul",
        "foldl_append": "List.foldl_append",
    }
    async with bench.servers(peer=False) as (server,):
        await server.call("lean_search", query="Nat.succ", kind="name")
        for query, name in list(queries.items()) * bench.rounds:
            reply, seconds = await timed(server.call("lean_search", query=query, kind="name"))
            row.add(OURS, seconds)
            row.expect(OURS, f"\n{name} " in reply, f"{row.job}: {query}: {reply}")
    return row


SMALL_JOBS: dict[str, Callable[[Harness], Awaitable[Row]]] = {
    "new-file": new_file,
    "headers": two_headers,
    "snippet": warm_snippet,
    "memory": memory,
    "startup": startup,
    "proof-end": proof_end,
    "scale": scale,
    "soak": soak,
    "submit": submit,
    "search": name_search,
}
