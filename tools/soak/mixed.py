"""Many clients make calls whose answers are known, while Lean processes are killed at random."""

import math
import random
import statistics
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
import psutil
from mcp import Client

from tools.soak.figure import Figure
from tools.soak.site import Site, call, family, megabytes, remote, survivors

_HANG_SECONDS = 120
_KILL_SECONDS = 3
_RUNAWAY_EVERY = 1000
_RUNAWAY_SECONDS = 2.0
_RUNAWAYS = (
    "set_option maxHeartbeats 0 in\nexample (a b : Nat) : a + b = 0 := by repeat rw [Nat.add_comm]",
    "partial def spin (n : UInt64) : UInt64 := spin (n + 1)\n#eval spin 0",
)
_STATEMENT = "theorem claim (a b : Nat) : a + b = b + a := by sorry\n"
_SOURCE = """\
theorem sum : 2 + 2 = {} := by decide

theorem swap (a b : Nat) : a + b = b + a := by
  sorry
"""


@dataclass(frozen=True)
class Question:
    tool: str
    arguments: dict[str, Any]
    starts: str
    holds: str = ""


class Agent:
    """Knows what its own file holds, and so what each call must answer."""

    def __init__(self, site: Site, number: int, seed: int) -> None:
        self._random = random.Random(f"{seed} {number}")
        self._path = f"Lib/Agent{number}.lean"
        self._sum = 4
        (site.root / self._path).write_text(_SOURCE.format(self._sum), encoding="utf-8")

    def runaway(self) -> Question:
        return Question(
            "lean_run",
            {"code": self._random.choice(_RUNAWAYS), "timeout": _RUNAWAY_SECONDS},
            "TIMEOUT",
        )

    def question(self, kind: str) -> Question:
        n, path = self._random.randrange(10, 10**6), self._path
        match kind:
            case "eval":
                return Question("lean_run", {"code": f"#eval {n} * 3"}, "PASS", str(n * 3))
            case "false":
                return Question("lean_run", {"code": f"example : {n} = 1 := rfl"}, "FAIL", str(n))
            case "edit":
                old, self._sum = self._sum, n if self._sum == 4 else 4
                change = {"path": path, "old": f"= {old} :=", "new": f"= {self._sum} :="}
                return Question("lean_edit", change, *self._verdict())
            case "compile":
                return Question("lean_compile", {"path": path}, *self._verdict())
            case "goals":
                return Question("lean_goals", {"path": path, "line": 4}, "GOALS", "a + b = b + a")
            case "try":
                place = {"path": path, "line": 4, "tactics": ["rfl", "exact Nat.add_comm a b"]}
                return Question("lean_try", place, "SOLVED 1 of 2", "2 solved")
        honest = kind == "honest"
        code = _STATEMENT.replace("sorry", "exact Nat.add_comm a b" if honest else "admit")
        arguments = {"statement": _STATEMENT, "code": f"{code}-- {n}\n"}
        verdict = ("ACCEPTED claim",) if honest else ("REJECTED", "sorry")
        return Question("lean_submit", arguments, *verdict)

    def next(self) -> Question:
        return self.question(*self._random.choices(list(_MIX), list(_MIX.values())))

    def _verdict(self) -> tuple[str, str]:
        return ("SORRY 1 sorry", "swap") if self._sum == 4 else ("FAIL 1 error", str(self._sum))


_MIX = {
    "eval": 25,
    "false": 15,
    "edit": 20,
    "compile": 15,
    "goals": 15,
    "try": 6,
    "honest": 2,
    "cheat": 2,
}


@dataclass
class _Run:
    left: int
    deadline: float = math.inf
    wrong: list[str] = field(default_factory=list)
    hung: list[str] = field(default_factory=list)
    quick: list[float] = field(default_factory=list)
    runaways: int = 0
    kills: int = 0
    seen: set[psutil.Process] = field(default_factory=set)
    memory: list[tuple[float, float]] = field(default_factory=list)
    """Of the server alone, and with its Lean processes."""

    async def ask(self, client: Client, question: Question) -> float:
        started = time.perf_counter()
        with anyio.move_on_after(_HANG_SECONDS) as scope:
            reply = await call(client, question.tool, **question.arguments)
            if not (reply.startswith(question.starts) and question.holds in reply):
                self.wrong.append(f"{question.tool} should be {question.starts}: {reply}")
        if scope.cancelled_caught:
            self.hung.append(question.tool)
        return time.perf_counter() - started

    async def work(self, client: Client, agent: Agent) -> None:
        while self.left > 0 and not self.hung and time.perf_counter() < self.deadline:
            self.left -= 1
            if self.left % _RUNAWAY_EVERY == 20:
                self.runaways += 1
                await self.ask(client, agent.runaway())
            else:
                self.quick.append(await self.ask(client, agent.next()))

    async def disturb(self, server: int, chance: random.Random) -> None:
        """Kills only children of the server that this run started."""
        while True:
            processes = family(server)
            self.seen.update(processes)
            self.memory.append((megabytes(processes[:1]), megabytes(processes)))
            with suppress(psutil.NoSuchProcess):
                lean = [p for p in processes if p.name().startswith(("worker", "judge"))]
                if lean and len(self.memory) % (2 * _KILL_SECONDS) == 2:
                    chance.choice(lean).kill()
                    self.kills += 1
            await anyio.sleep(0.5)


async def mixed(site: Site, clients: int, calls: int, limit: float, seed: int) -> list[Figure]:
    """Every other client uses HTTP, and the rest stdio, on the same pool."""
    run = _Run(calls)
    agents = [Agent(site, number, seed) for number in range(clients)]
    async with site.http() as web, AsyncExitStack() as stack:
        sessions = [
            await stack.enter_async_context(site.stdio() if n % 2 else remote(web.url, web.token))
            for n in range(clients)
        ]
        await call(sessions[0], "lean_submit", **agents[0].question("honest").arguments)
        for kind in _MIX:
            await run.ask(sessions[0], agents[0].question(kind))
        started = time.perf_counter()
        run.deadline = started + limit
        async with anyio.create_task_group() as outer:
            outer.start_soon(run.disturb, web.pid, random.Random(seed))
            async with anyio.create_task_group() as tasks:
                for client, agent in zip(sessions, agents, strict=True):
                    tasks.start_soon(run.work, client, agent)
            outer.cancel_scope.cancel()
        seconds = time.perf_counter() - started
        run.seen.update(family(web.pid))
    cuts = statistics.quantiles(run.quick, n=100)
    done = f"{len(run.quick) + run.runaways:,} in {seconds:.0f} s"
    return [
        Figure(
            f"calls by {clients} clients",
            f"{done}, {run.runaways} runaways, {run.kills} kills",
            f"{calls:,}",
            run.left == 0,
        ),
        Figure.none_of("wrong answers", run.wrong),
        Figure.none_of("calls that hung", run.hung),
        Figure.none_of("processes left behind", await survivors(run.seen)),
        Figure(
            "quick calls, p50 and p99",
            f"{cuts[49] * 1000:.0f} ms, {cuts[98] * 1000:.0f} ms",
            "p99 under 1 s",
            cuts[98] < 1,
        ),
        _flat("server's memory", [alone for alone, _ in run.memory]),
        _flat("memory with Lean", [total for _, total in run.memory]),
    ]


def _flat(what: str, samples: list[float]) -> Figure:
    quarter = max(len(samples) // 4, 1)
    early = statistics.median(samples[quarter : 2 * quarter] or samples)
    late = statistics.median(samples[-quarter:])
    measured = f"{early:.0f} MB, {late:.0f} MB"
    return Figure(f"{what}, second and last quarter", measured, "within 20%", late < 1.2 * early)
