"""Who gets a worker, and when. Each task here stands for an agent."""

import anyio
import pytest

from lean_mcp.api.run import run_snippet
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import ACTIVITY, Activity
from lean_mcp.settings import Settings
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


@pytest.mark.parametrize("limit", [{"max_workers": 2}, {"pool_memory_mb": 1}])
async def test_the_least_recently_used_worker_goes(tmp_path, limit):
    first, second, third = (f"prelude\nimport Init.{m}" for m in ("Prelude", "Core", "Notation"))
    async with workspace(tmp_path, **limit) as ws:
        await run(ws, "a", second)
        oldest = pids(ws)
        await run(ws, "a", first)
        newer = pids(ws) - oldest
        assert await run(ws, "a", third) == "PASS"
        assert not pids(ws) & oldest
        assert bool(pids(ws) & newer) == ("max_workers" in limit)
