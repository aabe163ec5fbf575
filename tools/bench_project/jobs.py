"""The jobs. Each party works alone, in a copy of its own, and every timed answer is checked."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import anyio

from tools.bench.harness import PLAIN, settle, timed
from tools.bench.report import OURS, Row
from tools.bench.servers import Server, Verdict
from tools.bench.texts import Change
from tools.bench_project import files
from tools.bench_project.workbench import Workbench, copy_of

PASS = Verdict("PASS")
LAKE = "`lake build`"
FIRST_CHECK = "the first check"
_SEARCH_SECONDS = 0.1


@dataclass
class TargetRow(Row):
    against: str = ""
    target: float = 0
    """The least ratio to `against`, or without that, the most seconds."""

    def lines(self) -> list[str]:
        ours = median(self.samples[OURS])
        if self.against:
            target, met = (
                f"{self.target:g}x",
                median(self.samples[self.against]) / ours >= self.target,
            )
        else:
            target, met = f"{self.target * 1000:g} ms", ours <= self.target
        cell = target if met else f"{target}, **a miss**"
        others = [who for who in self.samples if who != OURS] or [""]
        return [
            f"{line} {cell if self.against in (who, '') else ''} |"
            for who, line in zip(others, super().lines(), strict=True)
        ]


Rows = AsyncIterator[TargetRow]


async def _passes(row: Row, server: Server, *calls: Callable[[], Awaitable[Verdict]]) -> None:
    """Times the calls together."""
    results = [await timed(call()) for call in calls]
    row.add(server.name, sum(seconds for _, seconds in results))
    for verdict, _ in results:
        row.expect(server.name, verdict == PASS, f"{row.job}: {verdict}")


async def _quiet(server: Server) -> None:
    """Waits for background work, also for what starts only after a pause."""
    await settle([server], quiet=2)


def _harmless(bench: Workbench, file: Path, line: int) -> Change:
    """A new step above a tactic. It changes the proof term, as a comment would not."""
    return files.before(file, line, f"  have _ := Nat.le_refl {next(bench.numbers)}")


async def _against_lean(bench: Workbench, job: str, target: float) -> TargetRow:
    row = TargetRow(job, against=PLAIN, target=target)
    row.add(PLAIN, await bench.plain_lean())
    return row


async def built(bench: Workbench) -> Rows:
    for idle, when in ((False, "at once"), (True, f"after {bench.idle:g} s")):
        row = await _against_lean(bench, f"check a built file in a new server, {when}", 50)
        for party in bench.parties:
            async with bench.server(party, idle=idle) as server:
                await _passes(row, server, partial(server.check, server.root / bench.top))
        yield row


async def _first_goal(bench: Workbench, row: Row, server: Server) -> str:
    line = bench.top_proof.first_tactic + 1
    reply, seconds = await timed(server.goals(server.root / bench.top, line))
    row.add(server.name, seconds)
    row.expect(server.name, "⊢" in reply, f"{row.job}: no goal in {reply!r}")
    # Servers may wrap lines differently, so only the first word is compared.
    return "".join(reply.partition("⊢")[2].split()[:1])


async def _first_edit(bench: Workbench, row: Row, server: Server) -> None:
    file, line = server.root / bench.top, bench.top_proof.first_tactic + 1
    await _passes(row, server, partial(server.edit, file, _harmless(bench, file, line)))
    await _fails(bench, row, server, bench.top, line)


async def _fails(bench: Workbench, row: Row, server: Server, path: Path, line: int) -> None:
    """Not timed. A server that passes the top file with a broken proof gave stale answers."""
    file = server.root / path
    text = file.read_bytes()
    await server.edit(file, files.before(file, line, "  have : 1 = 0 := by decide"))
    verdict = await server.check(server.root / bench.top)
    row.expect(server.name, verdict.status == "FAIL", f"{row.job}: {verdict} for a broken proof")
    file.write_bytes(text)


async def first(bench: Workbench) -> Rows:
    place = f"line {bench.top_proof.first_tactic + 1} of a built file"
    row, goals = await _against_lean(bench, f"the first goal, {place}", 10), set()
    for party in bench.parties:
        async with bench.server(party) as server:
            goals.add(await _first_goal(bench, row, server))
    row.expect(OURS, len(goals) == 1, f"{row.job}: the goals differ: {goals}")
    yield row
    row = await _against_lean(bench, f"the first edit, {place}", 10)
    for party in bench.parties:
        async with bench.server(party) as server:
            await _first_edit(bench, row, server)
    yield row


async def restart(bench: Workbench) -> Rows:
    """The file was edited before the restart, so Lake's build is not of its text."""
    goal = await _against_lean(bench, "the first goal after a restart", 10)
    edit = await _against_lean(bench, "the first edit after a restart", 10)
    goals = set()
    for party in (bench.ours, bench.without_snapshots, *bench.peers):
        with copy_of(bench.project.root) as root:
            async with bench.server(party, root, idle=False) as server:
                file = root / bench.top
                change = _harmless(bench, file, bench.top_proof.first_tactic + 1)
                await _passes(
                    Row(edit.job, wrong=edit.wrong), server, partial(server.edit, file, change)
                )
                await _quiet(server)
            async with bench.server(party, root) as server:
                goals.add(await _first_goal(bench, goal, server))
            async with bench.server(party, root) as server:
                await _first_edit(bench, edit, server)
    goal.expect(OURS, len(goals) == 1, f"{goal.job}: the goals differ: {goals}")
    yield goal
    yield edit


Changes = Callable[[Path], list[tuple[Path, Change]]]


async def _across_files(bench: Workbench, job: str, target: float, changes: Changes) -> Rows:
    """`changes` gives new edits for a copy. They are timed with a check of the top file."""
    rows = [TargetRow(f"{job}, {when}", against=LAKE, target=target) for when in ("first", "again")]
    with copy_of(bench.project.root) as root:
        await bench.lake(root)  # Lake reads a lakefile again in a new place.
        for file, change in changes(root):
            change.write(file)
        build, seconds = await bench.lake(root)
    for row in rows:
        row.add(LAKE, seconds)
        row.expect(LAKE, build.succeeded, f"{job}: {build.log}")
    for party in bench.parties:
        async with bench.server(party) as server:
            top = server.root / bench.top
            # One sample takes the peer as long as a build.
            for turn in range(1 + (bench.rounds if party is bench.ours else 1)):
                edits = changes(server.root)
                calls = [partial(server.edit, file, change) for file, change in edits]
                if edits[-1][0] != top:
                    calls.append(partial(server.check, top))
                await _passes(rows[turn > 0], server, *calls)
                await anyio.sleep(bench.idle)
            await _fails(bench, rows[1], server, bench.low, bench.low_proof.first_tactic + 1)
    for row in rows:
        yield row


def proof(bench: Workbench) -> Rows:
    def changes(root: Path) -> list[tuple[Path, Change]]:
        low = root / bench.low
        return [(low, _harmless(bench, low, bench.low_proof.first_tactic + 1))]

    name = files.theorem_name(files.read(bench.project.root / bench.low), bench.low_proof)
    return _across_files(bench, f"change the proof of `{name}`, check the top file", 50, changes)


def lemma(bench: Workbench) -> Rows:
    def changes(root: Path) -> list[tuple[Path, Change]]:
        low, top, number = root / bench.low, root / bench.top, next(bench.numbers)
        source = files.read(low)
        new = (
            f"{'public ' * ('module' in source.lines)}theorem _root_.bench_{number} (x : Nat) : "
            f"x ≤ x + {number} := by\n  exact Nat.le_add_right _ _"
        )
        last = source.lines[bench.low_proof.end - 1]
        use = files.before(top, bench.top_proof.first_tactic + 1, f"  have _ := bench_{number} 0")
        return [(low, Change(bench.low_proof.end, last, f"{last}\n\n{new}")), (top, use)]

    return _across_files(bench, "add a lemma to the low file, use it in the top one", 20, changes)


async def definition(bench: Workbench) -> Rows:
    chosen = bench.definitions[0]
    needed = files.with_imports(bench.project, bench.top)
    with copy_of(bench.project.root) as root:
        await bench.lake(root)
        chosen.change.write(root / chosen.path)
        build, seconds = await bench.lake(root)
    broken = [path for path, notes in build.messages.items() if any(n[2] == "error" for n in notes)]
    job = (
        f"change the definition `{chosen.name}`, check `{bench.breaks_in}` "
        f"(files that Lake finds broken: {len(broken)})"
    )
    row = TargetRow(job, against=LAKE, target=1)
    row.add(LAKE, seconds)
    lakefile = bench.project.layout.lakefile
    default_roots = lakefile.default_roots if lakefile else []
    for party in bench.parties:
        with copy_of(bench.project.root) as root:
            # So that a check of the whole project has the same modules to do as Lake had.
            for file in [file for file in root.rglob("*.lean") if files.is_own(root, file)]:
                if file.relative_to(root) not in needed and file.name != "lakefile.lean":
                    file.unlink()
                    if bench.project.root / file.relative_to(root) in default_roots:
                        file.touch()  # Without it, that check would fail whatever the change.
            async with bench.server(party, root) as server:
                _, editing = await timed(server.edit(root / chosen.path, chosen.change))
                if party is bench.ours:
                    reply, seconds = await timed(server.call("lean_compile", path=bench.breaks_in))
                    status = reply.split()[0]
                    # A reply names a file only if it is not the one that was asked for.
                    missed = [p for p in broken if p not in reply and p != bench.breaks_in]
                    row.expect(OURS, not missed, f"{job}: nothing on {missed}")
                else:
                    verdict, seconds = await timed(server.check(root / bench.top))
                    status = verdict.status
        row.add(party.name, editing + seconds)
        row.expect(party.name, (status == "FAIL") != build.succeeded, f"{job}: {status}")
    yield row


async def last_tactic(bench: Workbench) -> Rows:
    long = files.proof_at(files.read(bench.project.root / bench.top), bench.last_line)
    job = f"a wrong last tactic in a {long.end - long.first_tactic}-line proof"
    row = TargetRow(job, against=FIRST_CHECK, target=10)
    for party in bench.parties:
        async with bench.server(party) as server:
            file = server.root / bench.top
            await server.goals(file, long.first_tactic + 1)
            await _quiet(server)
            # With a new first step, the whole proof has to be elaborated.
            whole = Row(job, wrong=row.wrong)
            change = _harmless(bench, file, long.first_tactic + 1)
            await _passes(whole, server, partial(server.edit, file, change))
            if party is bench.ours:
                row.samples[FIRST_CHECK] = whole.samples[OURS]
            line = bench.last_line + 1
            for _ in range(bench.rounds if party is bench.ours else 1):
                old = files.read(file).lines[line - 1]
                lead = re.split(r"(?<![^ ])(?=[^ ·])", old, maxsplit=1)[0]
                wrong = Change(line, old, f"{lead}exact ({next(bench.numbers)} : Nat)")
                verdict, seconds = await timed(server.edit(file, wrong))
                row.add(party.name, seconds)
                right = verdict.status == "FAIL" and line in verdict.error_lines
                row.expect(party.name, right, f"{job}: {verdict}, not an error on line {line}")
    yield row


async def worker(bench: Workbench) -> Rows:
    off = bench.without_snapshots
    row = TargetRow("a new worker on the top file's imports", against=off.name, target=3)
    header = files.header(files.read(bench.project.root / bench.top))
    for party in (bench.ours, off, *bench.peers):
        with copy_of(bench.project.root) as root:
            # The first server is not timed. It leaves what the later ones can start from.
            for turn in range(1 + bench.rounds):
                async with bench.server(party, root, idle=turn > 0) as server:
                    number = next(bench.numbers)
                    code = f"{header}#check {number}"
                    (verdict, output), seconds = await timed(server.run(code))
                    right = verdict == PASS and f"{number} : " in output
                    row.expect(party.name, right, f"{row.job}: {output}")
                    if turn:
                        row.add(party.name, seconds)
                    else:
                        await _quiet(server)
    yield row


async def _time_queries(
    row: Row, server: Server, tool: str, queries: list[tuple[str, dict[str, object]]]
) -> None:
    """Each query comes with a text that its reply must have. The first may build an index."""
    for turn, (wanted, arguments) in enumerate(queries):
        reply, seconds = await timed(server.call(tool, **arguments))
        if turn:
            row.add(server.name, seconds)
            found = wanted in reply and not re.search(r"\ANONE|Partial|on 0 lines", reply)
            row.expect(server.name, found, f"{row.job}: {arguments}: {reply}")
        else:
            await _quiet(server)


async def _full_name(server: Server, path: Path, name: str) -> str:
    """With its namespace, from the hit of a search that is in the module of `path`."""
    reply = await server.call("lean_search", query=name, kind="name", limit=50)
    hit = rf"^((?:\S+\.)?{re.escape(name)})\s.*\n  \S*{re.escape(path.stem)}\b"
    return found[1] if (found := re.search(hit, reply, re.MULTILINE)) else name


async def search(bench: Workbench) -> Rows:
    source = files.read(bench.project.root / bench.low)
    public = [p for p in source.proofs() if "private " not in source.lines[p.start]]
    proofs = list(islice(cycle(bench.rng.sample(public, len(public))), bench.rounds + 1))
    names = [files.theorem_name(source, p).rpartition(".")[2] for p in proofs]
    statements = [" ".join(source.lines[p.start : p.first_tactic]) for p in public]
    words = set(re.findall(r"[\w']+", " ".join(statements)))
    used = [d for d in bench.definitions if d.name in words] or bench.definitions
    chosen = list(islice(cycle(used), bench.rounds + 1))

    def row(job: str) -> TargetRow:
        return TargetRow(job, target=_SEARCH_SECONDS)

    by_name = row("search by name")
    for party in bench.peers:
        async with bench.server(party) as server:
            await _time_queries(
                by_name, server, "lean_local_search", [(n, {"query": n}) for n in names]
            )
    async with bench.server(bench.ours) as server:
        await server.call("lean_search", query=names[0], kind="name")  # It starts the index.
        await _quiet(server)
        queries: list[tuple[str, dict[str, object]]] = [
            (name, {"query": name, "kind": "name", "limit": 50}) for name in names
        ]
        await _time_queries(by_name, server, "lean_search", queries)
        theorems = [await _full_name(server, bench.low, name) for name in names]
        functions = [await _full_name(server, d.path, d.name) for d in chosen]
        jobs: list[tuple[TargetRow, str, str, list[str], dict[str, object]]] = [
            (row("search by type"), "lean_search", "query", functions, {"kind": "type"}),
            (row("search by text"), "lean_search", "query", names, {"kind": "text", "limit": 50}),
            (row("look up a name"), "lean_lookup", "name", theorems, {}),
            (row("references to a name"), "lean_lookup", "name", functions, {"show": "references"}),
        ]
        for job, tool, key, values, more in jobs:
            queries = [(value.rpartition(".")[2], {key: value} | more) for value in values]
            await _time_queries(job, server, tool, queries)
    yield by_name
    for job, *_ in jobs:
        yield job


JOBS: dict[str, Callable[[Workbench], Rows]] = {
    "built": built,
    "first": first,
    "restart": restart,
    "proof": proof,
    "lemma": lemma,
    "definition": definition,
    "last-tactic": last_tactic,
    "worker": worker,
    "search": search,
}
