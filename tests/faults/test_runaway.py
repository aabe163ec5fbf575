"""Work that never ends is stopped and named, its CPU and memory come back, and calls go on."""

import anyio
import pytest

from lean_mcp.engine import worker
from tests.processes import LOOP
from tests.server.embedded import Embedded, plain_folder

pytestmark = pytest.mark.anyio

SPIN = "partial def spin (n : UInt64) : UInt64 := spin (n + 1)\n\n#eval spin 0"
HOARD = (
    "partial def hoard (kept : List (Array Nat)) : Nat :=\n"
    "  hoard (Array.replicate (100000 + kept.length) 1 :: kept)\n"
    "#eval hoard []"
)
RECURSE = "partial def down (n : Nat) : Nat := down (n + 1) + 1\n\n#eval down 0"


@pytest.fixture(scope="module")
async def host(tmp_path_factory, engine):
    root = plain_folder(tmp_path_factory.mktemp("runaway") / "p")
    async with Embedded.open(root, engine=engine, worker_memory_mb=300) as host:
        yield host


@pytest.fixture(scope="module")
async def victim(host):
    async with host.agent() as agent:
        yield agent


@pytest.mark.parametrize(
    ("text", "timeout", "verdict", "cause"),
    [
        (LOOP, 1, "TIMEOUT", "loops"),
        (SPIN, 1, "TIMEOUT", "after 1 s"),
        (HOARD, 300, "FAIL", "more than 300 MB"),
        (RECURSE, 300, "FAIL", ""),
    ],
    ids=["tactic", "eval", "allocation", "stack"],
)
async def test_a_runaway_is_stopped(victim, host, monkeypatch, text, timeout, verdict, cause):
    if text == SPIN:  # It never hears that it is cancelled.
        monkeypatch.setattr(worker, "_GRACE_SECONDS", 0.1)
    assert await victim.compile("example : True := trivial") == "PASS"
    reply = await victim.compile(text, timeout=timeout)
    assert reply.startswith(verdict) and cause in reply
    assert "line 3" in reply or "\n3:1 error" in reply
    assert await victim.compile("example : True := trivial") == "PASS"

    assert all(one.memory < 240 << 20 for one in host.workspace.pool.workers())
    idle = host.workers("idle")
    with anyio.fail_after(60):
        while True:  # A worker that still looped would never use no time at all.
            before = [one.cpu_times() for one in idle]
            await anyio.sleep(0.2)
            if before == [one.cpu_times() for one in idle]:
                break
