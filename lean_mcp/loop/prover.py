"""The loop on one problem: attempt, verdict, reflection, and again.

The next step follows from the record alone, so a resumed run goes on where it was killed. A
problem ends by the judge's verdict on the statement that the loop locked, or by the budget.
Nothing that the agent says is read for that. Hidden answers go into the loop's own submissions
only, so no tool can be used to test a guess.
"""

import math
import random
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.loop import prompt_additions, records
from lean_mcp.loop.budget import Budget
from lean_mcp.loop.journal import Journal, RunFolder
from lean_mcp.loop.records import Call, Closed, Ended, Iteration, Judged, Role, Text
from lean_mcp.loop.rejudge import basis
from lean_mcp.loop.session import Agent, Brief, Endpoint, Session
from lean_mcp.problems import statements
from lean_mcp.problems.notes import MAX_NOTES_BYTES, notes
from lean_mcp.problems.opening import open_problem
from lean_mcp.problems.submit import Submission, Unjudged, policy_for, submit
from lean_mcp.sets import Task
from lean_mcp.settings import Settings
from safeverify.verdict import Rule, Status, Verdict

_LONGEST_WAIT = 300
_SHORTEST_FREE_SESSION = 1
_COMPLETE = ("finished", "turns", "budget")


class Tools(Protocol):
    """What the loop needs of the MCP server."""

    def serve(
        self, ws: Workspace, problem: str, called: Callable[[Call], bool]
    ) -> AbstractAsyncContextManager[Endpoint]:
        """For that problem only. If `called` gives False, the agent never gets the reply."""

    async def state(self, ws: Workspace, problem: str) -> str: ...

    def describe(self, verdict: Verdict) -> str: ...


@dataclass
class RunConfig:
    """What all problems of a run share."""

    settings: Settings
    """The operator's, with the answers that the agents' workspaces do not get."""
    agent: Agent
    budget: Budget
    folder: RunFolder
    show: Callable[[str], None]
    turns: int
    jobs: int
    retries: int
    back_off: float
    shell: bool
    dollars: dict[str, float] = field(default_factory=dict)
    """Spent so far, by problem."""


def _worked(session: records.SessionRecord) -> bool:
    complete = session.ended is not None and session.ended.how in _COMPLETE
    return complete or any(isinstance(step, Call) for step in session.steps)


async def is_stale(
    ws: Workspace, orders: RunConfig, name: str, task: Task, past: Iteration
) -> bool:
    """Whether it passed with another judge, other imports or another policy."""
    if not (verdict := past.verdict) or verdict.status is Status.REJECTED:
        return False
    return verdict.basis != await basis(ws, orders.settings, name, task.answers, verdict.source)


class Prover:
    def __init__(
        self, ws: Workspace, tools: Tools, orders: RunConfig, name: str, task: Task
    ) -> None:
        self._ws, self._tools, self._orders, self._name, self._task = ws, tools, orders, name, task
        self._journal = Journal(orders.folder, name, task)
        self.record = self._journal.record
        self._failures = 0

    async def run(self) -> None:
        """Until the record is closed. Raises `LeanMcpError` for a failure that will last."""
        if self.record.sessions and self.record.sessions[-1].ended is None:
            self._journal.add(Ended(how="interrupted"))
        faulted = self.record.closed is not None and self.record.closed.outcome == "fault"
        if invalid := await self._open():
            return self._close(Closed(outcome="invalid", reason=invalid))
        while True:
            try:
                return await self._work()
            except Unjudged as why:
                if why.violations[0].rule is Rule.ENVIRONMENT:
                    raise
                # The same fault in two runs may come from the proof, so the agent gets a turn.
                if not faulted or self._spent() or self.record.iterations[-1].verdict:
                    return self._close(Closed(outcome="fault", reason=str(why)))
            faulted = False
            await self._attempt()

    async def _work(self) -> None:
        for number, iteration in enumerate(self.record.iterations):
            if await is_stale(self._ws, self._orders, self._name, self._task, iteration):
                assert iteration.verdict is not None
                judged = await self._submit(iteration.verdict.source)
                self._journal.add(judged.model_copy(update={"iteration": number}))
                self._save_solution()
        while True:
            last = self.record.iterations[-1] if self.record.iterations else None
            if last and not last.verdict and (_worked(last.sessions[-1]) or self._spent()):
                await self._judge()
            elif closed := self._outcome():
                return self._close(closed)
            elif last and last.verdict and last.notes is None:
                await self._reflect(last)
            else:
                await self._attempt()

    async def _open(self) -> str:
        """Why the problem cannot be worked on, if so."""
        ws, name, task, agent = self._ws, self._name, self._task, self._orders.agent
        self._store = ws.store
        new = self._store.get(name) is None
        try:
            opened = await open_problem(ws, name, statement=task.statement, targets=task.targets)
        except LeanMcpError as error:
            return str(error)
        if opened.reasons:
            return "\n".join(opened.reasons)
        items = (await statements.find(ws, name)).problem.items
        if task.context and task.targets and all(item.private for item in items if item.stated):
            return (
                "All its declarations are private, so an attempt could import the module that "
                "proves it. Use `lean-mcp batch` or the Dojo."
            )
        supplied = policy_for(self._orders.settings, name).answers
        self._answers = {hole: supplied[hole] for hole in opened.holes if hole in supplied}
        self._answers |= task.answers
        self._warnings = [f"warning: {text}" for text in opened.warnings]
        self._root = ws.project.root
        self._file = self._root / opened.working_file
        for iteration in self.record.iterations if new else []:  # The run has changed machines.
            if iteration.verdict:
                ws.write(self._file, iteration.verdict.source)
            if iteration.notes:
                await notes(ws, name, replace=iteration.notes)
        self._journal.add(
            records.Opened(
                name=name,
                working_file=opened.working_file,
                project=str(self._root),
                store=str(self._store.path),
                agent=agent.name,
                model=agent.model,
                at=time.time(),
            )
        )
        return ""

    def _total(self) -> float:
        self._orders.dollars[self._name] = self.record.cost.dollars or 0
        return sum(self._orders.dollars.values())

    def _spent(self) -> str:
        return self._orders.budget.spent(self.record.cost, self._journal.seconds, self._total())

    def _outcome(self) -> Closed | None:
        if self.record.solved:
            return Closed(outcome="solved")
        # With an official answer, a better verdict can still be had.
        best = self.record.verdict
        if best and best.status is Status.NEEDS_REVIEW and not self._answers:
            return Closed(outcome="review")
        return Closed(outcome="budget", reason=limit) if (limit := self._spent()) else None

    def _close(self, closed: Closed) -> None:
        self._save_solution()
        self._journal.add(closed)

    def _save_solution(self) -> None:
        passed = (best := self.record.verdict) and best.status is not Status.REJECTED
        self._orders.folder.save_solution(self._name, best.source if best and passed else None)

    async def _judge(self) -> None:
        """The working file, and before it any new code that `lean_submit` did not reject."""
        submitted = self._store.best(self._name)
        judged = {it.verdict.source for it in self.record.iterations if it.verdict}
        sources = [submitted.source] if submitted and submitted.source not in judged else []
        sources.append(await self._source())
        best = None
        for source in dict.fromkeys(sources):
            verdict = await self._submit(source)
            if best is None or verdict.status is not Status.REJECTED:
                best = verdict
            if verdict.status.solved:
                break
        assert best is not None
        self._journal.add(best)
        self._show(f"iteration {len(self.record.iterations)}: {best.status}")

    async def _submit(self, source: str) -> Judged:
        """Raises `Unjudged`."""
        ws, name = self._ws, self._name
        rests_on = await basis(ws, self._orders.settings, name, self._task.answers, source)
        receipt = await submit(
            ws, Submission(await statements.find(ws, name), source, self._answers)
        )
        status = receipt.verdict.status
        return Judged(
            status=status,
            reply=self._tools.describe(receipt.verdict),
            source=source,
            receipt=receipt.as_json(),
            basis="" if status is Status.REJECTED else rests_on,
        )

    async def _source(self) -> str:
        if not self._file.exists():
            await open_problem(self._ws, self._name)
        return self._ws.accept(self._ws.read(self._file))

    async def _attempt(self) -> None:
        with anyio.move_on_after(self._orders.budget.seconds - self._journal.seconds) as checking:
            source, state = await self._source(), await self._tools.state(self._ws, self._name)
        if checking.cancel_called:
            return
        state = "\n".join([state, *self._warnings])
        prompt = prompt_additions.attempt(
            self._name, self.record, self._orders.turns, source, state
        )
        await self._session("prove", prompt)

    async def _reflect(self, iteration: Iteration) -> None:
        kept, last = await notes(self._ws, self._name), iteration.sessions[-1]
        if not (last.role == "reflect" and _worked(last)):
            prompt = prompt_additions.reflection(self._name, self.record, iteration, kept)
            return await self._session("reflect", prompt)
        said = "\n".join(step.text for step in last.steps if isinstance(step, Text))
        if said := said.encode(errors="replace")[:MAX_NOTES_BYTES].decode(errors="ignore"):
            kept = await notes(self._ws, self._name, replace=said)
        return self._journal.add(records.Reflected(notes=kept))

    async def _session(self, role: Role, prompt: str) -> None:
        orders = self._orders
        self._journal.add(records.Started(role=role, prompt=prompt))
        ended = Ended(how="interrupted")
        try:
            ended = await self._converse(role, prompt)
        finally:
            self._journal.add(ended)
        session, who = self.record.sessions[-1], f"{orders.agent.name} on {self._name}"
        if ended.how == "lasting":
            raise LeanMcpError(f"{who} failed: {ended.error}")
        missing = orders.budget.unmeasured(session.cost)
        if missing and role == "prove" and ended.how in ("finished", "turns"):
            instead = "Give --prices" if session.cost.tokens else "Use --max-seconds alone"
            raise LeanMcpError(
                f"{who} reported no {missing}, so the budget cannot bind. {instead}."
            )
        if ended.how != "transient" or (_worked(session) and not missing):
            self._failures = 0
        wait = 0 if session.cost.tokens else _SHORTEST_FREE_SESSION - (session.end - session.start)
        if ended.how == "transient":
            self._failures += 1
            if self._failures > orders.retries:
                raise LeanMcpError(f"{who} failed {self._failures} times in a row: {ended.error}")
            wait = min(orders.back_off * 2 ** min(self._failures - 1, 30), _LONGEST_WAIT)
            wait *= random.uniform(1, 1.5)
            self._show(f"trying again in {wait:.0f} s: {ended.error}")
        await anyio.sleep(max(0, min(wait, orders.budget.seconds - self._journal.seconds)))

    async def _converse(self, role: Role, prompt: str) -> Ended:
        orders, budget = self._orders, self._orders.budget
        turns = orders.turns if role == "prove" else 1
        session = Session(self._journal, turns, budget.prices, self._spent)
        shell, tools, ended = orders.shell and role == "prove", None, None

        def called(call: Call) -> bool:
            if orders.agent.calls_are_turns:
                session.count_turn()
            session.called(call)
            return session.stopped is None

        async with AsyncExitStack() as stack:
            empty = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lean-mcp-")))
            if role == "prove":
                served = self._tools.serve(self._ws, self._name, called)
                tools = await stack.enter_async_context(served)
            left = budget.dollars_left(self.record.cost, self._total())
            brief = Brief(
                role,
                prompt.encode(errors="replace").decode(),
                self._name,
                self._file,
                self._root if shell else empty,
                shell,
                tools,
                turns,
                math.inf if budget.prices else max(left, 0),
            )
            clock = await stack.enter_async_context(anyio.create_task_group())
            clock.start_soon(session.keep_time, budget.seconds)
            with session.scope:
                ended = await orders.agent.run(brief, session)
            clock.cancel_scope.cancel()
        ended = session.stopped or ended
        assert ended is not None
        return ended

    def _show(self, news: str) -> None:
        self._orders.show(f"{self._name}: {news}")
