"""Runs the agent's sessions on one problem, within the budget, and waits between retries."""

import math
import random
import tempfile
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path
from typing import Protocol

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.loop.events import Call, Ended, Opened, Role, Started
from lean_mcp.loop.journal import Journal
from lean_mcp.loop.run_config import RunConfig
from lean_mcp.loop.session import Endpoint, Session, SessionSpec
from lean_mcp.problems.folder.folder_verdict import FolderVerdict
from safeverify.verdict import Verdict

_LONGEST_WAIT = 300
_SHORTEST_FREE_SESSION = 1
"""Seconds. Without it, an agent that ends at once and costs nothing would be started in a spin."""


class Tools(Protocol):
    """What the loop needs of the MCP server."""

    def serve(
        self, ws: Workspace, problem: str, called: Callable[[Call], bool]
    ) -> AbstractAsyncContextManager[Endpoint]:
        """For that problem only. If `called` gives False, the agent never gets the reply."""

    async def state(self, ws: Workspace, problem: str) -> str: ...

    def describe(self, verdict: Verdict | FolderVerdict) -> str: ...


class SessionRunner:
    def __init__(
        self, ws: Workspace, tools: Tools, config: RunConfig, journal: Journal, opened: Opened
    ) -> None:
        self._ws, self._tools, self._config, self._journal = ws, tools, config, journal
        self._name, self._working_file = opened.name, ws.project.root / opened.working_file
        self._failures = 0

    def spent(self) -> str:
        """The limit of the budget that is reached, if any."""
        cost, seconds = self._journal.record.cost, self._journal.seconds
        return self._config.budget.spent(cost, seconds, self._total())

    def _total(self) -> float:
        self._config.dollars[self._name] = self._journal.record.cost.dollars or 0
        return self._config.total_dollars

    async def run(self, role: Role, prompt: str) -> None:
        """Records one session, and after a failure waits. Raises if the failure will last."""
        config = self._config
        self._journal.add(Started(role=role, prompt=prompt))
        ended = Ended(how="interrupted")
        try:
            ended = await self._run_agent(role, prompt)
        finally:
            self._journal.add(ended)
        session, who = self._journal.record.sessions[-1], f"{config.agent.name} on {self._name}"
        if ended.how == "lasting":
            raise LeanMcpError(f"{who} failed: {ended.error}")
        missing = config.budget.unmeasured(session.cost)
        if missing and role == "prove" and ended.how in ("finished", "turns"):
            instead = "Give --prices" if session.cost.tokens else "Use --max-seconds alone"
            raise LeanMcpError(
                f"{who} reported no {missing}, so the budget cannot bind. {instead}."
            )
        if ended.how != "transient" or (session.did_work and not missing):
            self._failures = 0
        wait = 0 if session.cost.tokens else _SHORTEST_FREE_SESSION - (session.end - session.start)
        if ended.how == "transient":
            self._failures += 1
            if self._failures > config.retries:
                raise LeanMcpError(f"{who} failed {self._failures} times in a row: {ended.error}")
            wait = min(config.back_off * 2 ** min(self._failures - 1, 30), _LONGEST_WAIT)
            wait *= random.uniform(1, 1.5)
            config.show(f"{self._name}: trying again in {wait:.0f} s: {ended.error}")
        await anyio.sleep(max(0, min(wait, config.budget.seconds - self._journal.seconds)))

    async def _run_agent(self, role: Role, prompt: str) -> Ended:
        config, budget = self._config, self._config.budget
        turns = config.turns if role == "prove" else 1
        session = Session(self._journal, turns, budget.prices, self.spent)
        shell, tools, ended = config.shell and role == "prove", None, None

        def called(call: Call) -> bool:
            if config.agent.calls_are_turns:
                session.count_turn()
            session.called(call)
            return session.stopped is None

        async with AsyncExitStack() as stack:
            empty = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lean-mcp-")))
            if role == "prove":
                served = self._tools.serve(self._ws, self._name, called)
                tools = await stack.enter_async_context(served)
            left = budget.dollars_left(self._journal.record.cost, self._total())
            spec = SessionSpec(
                role,
                prompt.encode(errors="replace").decode(),
                self._name,
                self._working_file,
                self._ws.project.root if shell else empty,
                shell,
                tools,
                turns,
                math.inf if budget.prices else max(left, 0),
            )
            clock = await stack.enter_async_context(anyio.create_task_group())
            clock.start_soon(session.enforce_time_limit, budget.seconds)
            with session.scope:
                ended = await config.agent.run(spec, session)
            clock.cancel_scope.cancel()
        ended = session.stopped or ended
        assert ended is not None
        return ended
