"""RUNNING, progress, cancellation and refusals."""

import anyio
import pytest

from lean_mcp.engine import worker
from tests.processes import LOOP, gated, server, together, until, workers
from tests.server.embedded import Embedded, plain_folder

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def host(tmp_path_factory, engine, lean):
    # Async fixtures must nest, so `lean`, which outlives this one, has to start first.
    root = plain_folder(tmp_path_factory.mktemp("calls") / "p")
    settings = {"reply_within": 0.1, "max_queue": 12, "max_file_mb": 1}
    async with Embedded.open(root, engine=engine, **settings) as host:
        yield host


@pytest.fixture(scope="module")
async def hasty(host):
    async with host.agent() as agent:
        assert (await agent("lean_run", code="def a := 1")).startswith("PASS")
        yield agent


async def first(agent, tool, **arguments):
    text, is_error = await agent.once(tool, **arguments)
    assert not is_error, text
    return text


async def test_running_gives_what_is_finished_and_the_same_call_picks_up_the_rest(
    hasty, host, monkeypatch
):
    monkeypatch.setattr(worker, "_STATUS_SECONDS", 0.05)
    path = hasty.write("def broken : Nat := missing\n" + gated(hasty.root, "Lib/one"))
    with anyio.fail_after(120):
        reply = ""
        while not ("missing" in reply and "line 2" in reply):
            reply = await first(hasty, "lean_compile", path=path)
            assert reply.startswith("RUNNING")
    assert host.running() == 1
    hasty.write("", "Lib/one")
    assert (await hasty("lean_compile", path=path)).startswith("FAIL 1 error")


async def test_a_result_is_not_picked_up_after_the_file_has_changed(hasty, host):
    path = hasty.write(gated(hasty.root, "Lib/two"))
    assert (await first(hasty, "lean_compile", path=path)).startswith("RUNNING")
    hasty.write("", "Lib/two")
    await until(lambda: not host.running())
    hasty.write("example : 1 = 2 := rfl", path)
    assert (await hasty("lean_compile", path=path)).startswith("FAIL")


async def test_an_edit_ends_the_work_on_the_text_before_it(hasty, host):
    path = hasty.write("")
    reply = await first(hasty, "lean_edit", path=path, new=LOOP)
    assert reply.startswith("RUNNING") and "lean_compile picks it up" in reply
    await first(hasty, "lean_edit", path=path, old="repeat rw [Nat.add_comm]", new="sorry")
    assert (await hasty("lean_compile", path=path)).startswith("SORRY")
    await until(lambda: not host.running())


async def test_past_the_queue_length_a_call_is_refused_before_it_writes(hasty):
    slow = [hasty.write(gated(hasty.root, "Lib/three")) for _ in range(3)]
    await together(*(first(hasty, "lean_compile", path=path) for path in slow))
    assert "Retry in 1 s" in await hasty.error("lean_edit", path="Lib/New.lean", new="def a := 1")
    assert not (hasty.root / "Lib/New.lean").exists()
    hasty.write("", "Lib/three")
    for path in slow:
        assert await hasty("lean_compile", path=path) == "PASS"


async def test_an_oversize_text_is_refused_and_the_session_goes_on(hasty):
    assert "max_file_mb" in await hasty.error("lean_run", code="-" * (2 << 20))
    assert (await hasty("lean_run", code="def a := 1")).startswith("PASS")


async def test_progress_names_the_line_and_cancellation_stops_lean(lean):
    root, heard = lean.root.resolve(), []

    async def listen(progress, total, message):
        heard.append(message)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(
            lambda: lean.client.call_tool("lean_run", {"code": LOOP}, progress_callback=listen)
        )
        await until(lambda: any("loops" in message for message in heard))
        assert workers(root, "busy")
        tasks.cancel_scope.cancel()
    await until(lambda: not server(root)["running"])
    assert not workers(root, "busy")
