"""The pool carries out its choices on real processes. Each task here stands for an agent."""

import anyio
import psutil
import pytest

from lean_mcp.api.run import run_snippet
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import ACTIVITY, Activity
from lean_mcp.problems import statements
from lean_mcp.problems.rows import Row, judge_row
from lean_mcp.settings import Settings
from safeverify import facts
from tests.batch.rows import PROOF, STATEMENT
from tests.processes import gated, together, until

pytestmark = pytest.mark.anyio


def workspace(root, **settings):
    return Workspace.open(Settings(project=root, data_dir=root / "data", **settings))


async def run(ws, agent, code, log=None):
    ACTIVITY.set(Activity(agent))
    status = (await run_snippet(ws, code)).status
    if log is not None:
        log.append(agent)
    return status


def pids(ws):
    return {worker.pid for worker in ws.pool.workers()}


async def test_a_quick_call_passes_slow_ones_that_hold_every_worker(tmp_path):
    async with workspace(tmp_path, max_workers=2) as ws:
        await run(ws, "first", "def a := 1")

        async def quick():
            await anyio.sleep(0.1)
            await until(lambda: [w.state for w in ws.pool.workers()] == ["busy", "busy"])
            await until(lambda: ws.pool.queued == 1)
            with anyio.fail_after(120):
                status = await run(ws, "quick", "example : 1 = 2 := rfl")
            assert len(pids(ws)) <= 2
            (tmp_path / "gate").touch()
            return status

        slow = [run(ws, "slow", gated(tmp_path)) for _ in range(3)]
        assert await together(quick(), *slow) == ["FAIL", "PASS", "PASS", "PASS"]


async def test_agents_take_turns_however_many_calls_one_has_sent(tmp_path):
    async with workspace(tmp_path, max_workers=1) as ws:
        code, log = "#eval IO.sleep 20", []
        await run(ws, "first", code)
        await together(*(run(ws, agent, code, log) for agent in ["greedy"] * 10 + ["modest"]))
        assert log.index("modest") <= 2


async def test_the_least_recently_used_worker_goes(tmp_path):
    first, second, third = (f"prelude\nimport Init.{m}" for m in ("Prelude", "Core", "Notation"))
    async with workspace(tmp_path, max_workers=2) as ws:
        await run(ws, "a", second)
        oldest = pids(ws)
        await run(ws, "a", first)
        newer = pids(ws) - oldest
        assert await run(ws, "a", third) == "PASS"
        assert not pids(ws) & oldest
        assert pids(ws) & newer


@pytest.mark.parametrize("limit", [{"max_workers": 1}, {"pool_memory_mb": 1}])
async def test_judges_take_turns_in_the_smallest_pool_and_stay_warm(tmp_path, limit):
    async with workspace(tmp_path, max_judges=1, **limit) as ws:
        assert (await judge_row(ws, Row(STATEMENT, PROOF))).verdict == "ACCEPTED"
        [judge] = ws.pool.judges()
        results = await together(*(judge_row(ws, Row(STATEMENT, PROOF)) for _ in range(3)))
        assert [result.verdict for result in results] == ["ACCEPTED"] * 3
        assert [(j.pid, j.state) for j in ws.pool.judges()] == [(judge.pid, "idle")]
        assert judge.memory and judge.pid not in pids(ws) and len(pids(ws)) == 1
    assert not psutil.pid_exists(judge.pid)


async def test_a_judge_that_gives_way_is_killed_and_its_call_starts_again(tmp_path):
    async with workspace(tmp_path, max_judges=2) as ws:
        problem = (await statements.lock(ws, STATEMENT)).problem
        passed, used = anyio.Event(), []

        async def ask(agent, work):
            ACTIVITY.set(Activity(agent))
            return await ws.judges.run(work, problem, facts.modules_for(problem.export))

        async def slow(judge):
            used.append(judge.child.pid)
            if len(used) == 2:
                judge.child.receive = anyio.sleep_forever  # No reply comes, as in a slow check.
                await judge.ask(b"")
            await passed.wait()
            return "slow"

        async def quick():
            await until(lambda: len(used) == 2)
            reply = await ask("quick", lambda judge: judge.ask(b""))
            passed.set()
            return b"error" in reply

        assert await together(ask("a", slow), ask("b", slow), quick()) == ["slow", "slow", True]
        assert len(used) == 3 and used[1] not in {judge.pid for judge in ws.pool.judges()}
