"""Work that never ends is stopped and named, its CPU and memory come back, and calls go on."""

import anyio
import pytest

from tests.processes import LOOP, server, workers

pytestmark = pytest.mark.anyio

SPIN = "partial def spin (n : UInt64) : UInt64 := spin (n + 1)\n\n#eval spin 0"
HOARD = (
    "partial def hoard (kept : List ByteArray) : Nat :=\n"
    "  hoard (ByteArray.mk (Array.replicate (1000000 + kept.length) 1) :: kept)\n"
    "#eval hoard []"
)
RECURSE = "partial def down (n : Nat) : Nat := down (n + 1) + 1\n\n#eval down 0"


@pytest.mark.parametrize(
    ("text", "timeout", "verdict", "cause"),
    [
        (LOOP, 1, "TIMEOUT", "loops"),
        (SPIN, 1, "TIMEOUT", "after 1 s"),
        (HOARD, 300, "FAIL", "more than 700 MB"),
        (RECURSE, 300, "FAIL", ""),
    ],
    ids=["tactic", "eval", "allocation", "stack"],
)
async def test_a_runaway_is_stopped(victim, text, timeout, verdict, cause):
    assert await victim.compile("example : True := trivial") == "PASS"
    reply = await victim.compile(text, timeout=timeout)
    assert reply.startswith(verdict) and cause in reply
    assert "line 3" in reply or "\n3:1 error" in reply
    assert await victim.compile("example : True := trivial") == "PASS"

    assert all(worker["memory"] < 560 << 20 for worker in server(victim.root)["workers"])
    idle = workers(victim.root, "idle")
    with anyio.fail_after(60):
        while True:  # A worker that still looped would never use no time at all.
            before = [worker.cpu_times() for worker in idle]
            await anyio.sleep(0.2)
            if before == [worker.cpu_times() for worker in idle]:
                break
