"""Whatever dies, the next call works and nothing is left running."""

import json
import subprocess

import anyio
import psutil
import pytest

from tests.agent import Agent, states
from tests.cli.in_process import run
from tests.processes import LOOP, gated, server, servers, together, until, workers
from tests.server.embedded import plain_folder
from tools.soak.site import COMMAND, Site, family, survivors

pytestmark = pytest.mark.anyio

OPEN = "theorem t (a : Nat) : a + 0 = a := by\n  sorry"


@pytest.fixture
def site(tmp_path):
    return Site(plain_folder(tmp_path / "p"))


async def test_a_state_outlives_an_idle_worker(victim):
    [goal] = states(await victim.compile(OPEN))
    [end] = states(await victim("lean_run", code="def kept := 41"))
    for worker in workers(victim.root):
        worker.kill()
    assert (await victim("lean_try", state=goal, tactics=["rfl"])).startswith("SOLVED")
    assert "42" in await victim("lean_run", state=end, code="#eval kept + 1")


async def test_a_call_outlives_its_busy_worker(victim):
    [goal] = states(await victim.compile(OPEN))

    async def kill():
        await anyio.sleep(0.3)
        for worker in await until(lambda: workers(victim.root, "busy")):
            worker.kill()
        victim.write("", "Lib/killed")

    text = gated(victim.root, "Lib/killed") + "example : 1 = 2 := rfl"
    reply, _ = await together(victim.compile(text), kill())
    assert reply.startswith("FAIL 1 error\n5:")
    assert (await victim("lean_try", state=goal, tactics=["rfl"])).startswith("SOLVED")


async def test_a_verdict_does_not_depend_on_a_judge_being_killed(victim):
    claim = {"statement": OPEN, "code": OPEN.replace("sorry", "rfl")}
    assert (await victim("lean_submit", **claim)).startswith("ACCEPTED")
    [judge] = [p for p in family(server(victim.root)["pid"]) if p.name().startswith("judge")]
    judge.suspend()

    async def kill():
        await anyio.sleep(0.5)
        judge.kill()

    reply, _ = await together(victim("lean_submit", **claim), kill())
    assert reply.startswith("ACCEPTED")


async def test_a_killed_server_takes_lean_with_it_and_the_sessions_go_on(site):
    site = site.changed(idle_exit=600)
    async with site.stdio("legacy") as one, site.stdio("auto") as two:
        agents = [Agent(one, site.root), Agent(two, site.root)]
        [old] = states(await agents[0].compile(OPEN))

        async def kill():
            await until(lambda: server(site.root)["running"] == 2 and workers(site.root, "busy"))
            processes = family(server(site.root)["pid"])
            processes[0].kill()
            return processes

        *lost, processes = await together(*(a.error("lean_run", code=LOOP) for a in agents), kill())
        assert all("Call again" in reply for reply in lost)
        assert await survivors(processes) == []
        for agent in agents:
            [new] = states(await agent.compile("theorem u : True := by\n  sorry"))
            assert new != old
            assert "no state" in await agent.error("lean_try", state=old, tactics=["trivial"])

        # A client that vanishes takes a process of its own with it.
        processes, clients = await vanish(site.changed(share=False))
        assert clients == [1, 2] and await survivors(processes) == []

    # In a process that stays, it leaves no work behind.
    processes, _ = await vanish(site)
    await until(lambda: not server(site.root)["running"])
    assert not workers(site.root, "busy")
    run(site, "stop")
    assert await survivors(processes) == []


async def vanish(site):
    """Kills a relay while Lean loops for it.

    Gives the processes that served it, and how many clients each of the servers had.
    """
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    messages = [
        {
            "id": 1,
            "method": "initialize",
            "params": hello | {"clientInfo": {"name": "t", "version": "1"}},
        },
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "lean_run", "arguments": {"code": LOOP}},
        },
    ]
    env = site.env
    with subprocess.Popen(COMMAND, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as relay:
        for message in messages:
            relay.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        relay.stdin.flush()
        relay.stdout.readline()
        [serving] = await until(lambda: list(filter(is_busy, servers(site.root))))
        processes = family(serving["pid"])
        clients = sorted(one["clients"] for one in servers(site.root))
        relay.kill()
    return processes, clients


def is_busy(status):
    return status["running"] and any(worker["state"] == "busy" for worker in status["workers"])


async def test_hundreds_of_calls_grow_nothing(victim):
    """`python -m tools.soak` is the long form."""
    path = victim.write(OPEN)

    async def use(start, count):
        for number in range(start, start + count):
            assert str(number) in await victim("lean_run", code=f"#check {number}")
            assert "a + 0 = a" in await victim("lean_goals", path=path, line=2)
        now = server(victim.root)
        memory = now["memory"] + sum(worker["memory"] for worker in now["workers"])
        return memory, psutil.Process(now["pid"]).num_fds()

    memory, files = await use(1000, 100)
    later_memory, later_files = await use(2000, 150)
    assert later_memory < memory + 300 * (15 << 10)  # 15 kB for each call.
    assert later_files <= files + 1  # The connection that asked for the status may still be open.
