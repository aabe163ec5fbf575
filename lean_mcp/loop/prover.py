"""The loop on one problem: attempt, verdict, reflection, and again.

The next step follows from the record alone, so a resumed run goes on where it was killed. A
problem ends by the judge's verdict on the statement that the loop locked, or by the budget.
Nothing that the agent says is read for that. Hidden answers go into the loop's own submissions
only, so no tool can be used to test a guess.
"""

import time

import anyio
from anyio.to_thread import run_sync

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.loop import prompt_additions
from lean_mcp.loop.events import Closed, Ended, Judged, Opened, Reflected, Text
from lean_mcp.loop.journal import Journal
from lean_mcp.loop.records import Iteration
from lean_mcp.loop.rejudge import basis, is_stale
from lean_mcp.loop.run_config import RunConfig
from lean_mcp.loop.session_runner import SessionRunner, Tools
from lean_mcp.problems import statements
from lean_mcp.problems.judging import Unjudged
from lean_mcp.problems.notes import MAX_NOTES_BYTES, notes
from lean_mcp.problems.opening import open_problem
from lean_mcp.problems.policy import policy_for
from lean_mcp.problems.submission import Submission
from lean_mcp.problems.submit import submit
from lean_mcp.sets import Task
from safeverify.verdict import Rule, Status


class Prover:
    def __init__(
        self,
        ws: Workspace,
        tools: Tools,
        config: RunConfig,
        name: str,
        task: Task,
        journal: Journal,
    ) -> None:
        self._ws, self._tools, self._config, self._name, self._task = ws, tools, config, name, task
        self._journal = journal
        self.record = journal.record

    async def run(self) -> None:
        """Until the record is closed. Raises `LeanMcpError` for a failure that will last."""
        if self.record.sessions and self.record.sessions[-1].ended is None:
            self._journal.add(Ended(how="interrupted"))
        faulted = self.record.closed is not None and self.record.closed.outcome == "fault"
        if invalid := await self._open():
            return await self._close(Closed(outcome="invalid", reason=invalid))
        while True:
            try:
                return await self._work()
            except Unjudged as why:
                if why.violations[0].rule is Rule.ENVIRONMENT:
                    raise
                # The same fault in two runs may come from the proof, so the agent gets a turn.
                if not faulted or self._sessions.spent() or self.record.iterations[-1].verdict:
                    return await self._close(Closed(outcome="fault", reason=str(why)))
            faulted = False
            await self._attempt()

    async def _work(self) -> None:
        for number, iteration in enumerate(self.record.iterations):
            if await is_stale(self._ws, self._config, self._name, self._task, iteration):
                assert iteration.verdict is not None
                judged = await self._submit(iteration.verdict.source)
                self._journal.add(judged.model_copy(update={"iteration": number}))
                await self._save_solution()
        while True:
            last = self.record.iterations[-1] if self.record.iterations else None
            if last and not last.verdict and (last.sessions[-1].did_work or self._sessions.spent()):
                await self._judge()
            elif closed := self._outcome():
                return await self._close(closed)
            elif last and last.verdict and last.notes is None:
                await self._reflect(last)
            else:
                await self._attempt()

    async def _open(self) -> str:
        """Why the problem cannot be worked on, if so."""
        ws, agent = self._ws, self._config.agent
        self._store = ws.store
        try:
            if invalid := await self._lock():
                return invalid
        except LeanMcpError as error:
            return str(error)
        event = Opened(
            name=self._name,
            working_file=self._working_file,
            project=str(ws.project.root),
            store=str(self._store.path),
            agent=agent.name,
            model=agent.model,
            at=time.time(),
        )
        self._journal.add(event)
        self._sessions = SessionRunner(ws, self._tools, self._config, self._journal, event)
        return ""

    async def _lock(self) -> str:
        ws, name, task = self._ws, self._name, self._task
        new = self._store.get(name) is None
        opened = await open_problem(ws, name, statement=task.statement, targets=task.targets)
        if opened.reasons:
            return "\n".join(opened.reasons)
        items = (await statements.find(ws, name)).problem.items
        if task.context and task.targets and all(item.private for item in items if item.stated):
            return (
                "All its declarations are private, so an attempt could import the module that "
                "proves it. Use `lean-mcp batch` or the Dojo."
            )
        supplied = policy_for(self._config.settings, name).answers
        self._answers = {hole: supplied[hole] for hole in opened.holes if hole in supplied}
        self._answers |= task.answers
        self._warnings = [f"warning: {text}" for text in opened.warnings]
        self._working_file = opened.working_file
        self._file = ws.project.root / opened.working_file
        for iteration in self.record.iterations if new else []:  # The run has changed machines.
            if iteration.verdict:
                ws.write(self._file, iteration.verdict.source)
            if iteration.notes:
                await notes(ws, name, replace=iteration.notes)
        return ""

    def _outcome(self) -> Closed | None:
        if self.record.solved:
            return Closed(outcome="solved")
        # With an official answer, a better verdict can still be had.
        best = self.record.verdict
        if best and best.status is Status.NEEDS_REVIEW and not self._answers:
            return Closed(outcome="review")
        return Closed(outcome="budget", reason=limit) if (limit := self._sessions.spent()) else None

    async def _close(self, closed: Closed) -> None:
        await self._save_solution()
        self._journal.add(closed)

    async def _save_solution(self) -> None:
        passed = (best := self.record.verdict) and best.status is not Status.REJECTED
        source = best.source if best and passed else None
        await run_sync(self._config.folder.save_solution, self._name, source)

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
        self._config.show(f"{self._name}: iteration {len(self.record.iterations)}: {best.status}")

    async def _submit(self, source: str) -> Judged:
        """Raises `Unjudged`."""
        ws, name = self._ws, self._name
        rests_on = await basis(ws, self._config.settings, name, self._task.answers, source)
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
        with anyio.move_on_after(self._config.budget.seconds - self._journal.seconds) as checking:
            prompt = await self._prompt()
        if not checking.cancel_called:
            await self._sessions.run("prove", prompt)

    async def _prompt(self) -> str:
        source, state = await self._source(), await self._tools.state(self._ws, self._name)
        state = "\n".join([state, *self._warnings])
        return prompt_additions.attempt(self._name, self.record, self._config.turns, source, state)

    async def _reflect(self, iteration: Iteration) -> None:
        kept, last = await notes(self._ws, self._name), iteration.sessions[-1]
        if not (last.role == "reflect" and last.did_work):
            prompt = prompt_additions.reflection(self._name, self.record, iteration, kept)
            return await self._sessions.run("reflect", prompt)
        said = "\n".join(step.text for step in last.steps if isinstance(step, Text))
        if said := said.encode(errors="replace")[:MAX_NOTES_BYTES].decode(errors="ignore"):
            kept = await notes(self._ws, self._name, replace=said)
        return self._journal.add(Reflected(notes=kept))
