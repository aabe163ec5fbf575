"""RUNNING, progress, cancellation and refusals."""

import anyio
import pytest

from tests.agent import make_project
from tests.processes import LOOP, gated, server, together, until, workers

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def hasty(serve, tmp_path_factory, lean):
    # Async fixtures must nest, so `lean`, which outlives this one, has to start first.
    root = make_project(tmp_path_factory.mktemp("calls").resolve() / "p")
    async with serve(root, reply_within=0.5, max_queue=12, max_file_mb=1) as agent:
        assert (await agent("lean_run", code="def a := 1")).startswith("PASS")
        yield agent


async def first(agent, tool, **arguments):
    text, is_error = await agent.once(tool, **arguments)
    assert not is_error, text
    return text


async def test_running_gives_what_is_finished_and_the_same_call_picks_up_the_rest(hasty):
    path = hasty.write("def broken : Nat := missing\n" + gated(hasty.root, "one"))
    with anyio.fail_after(120):
        while "missing" not in (reply := await first(hasty, "lean_compile", path=path)):
            assert reply.startswith("RUNNING")
    assert reply.startswith("RUNNING") and "line 2" in reply
    assert server(hasty.root)["running"] == 1
    hasty.write("", "one")
    assert (await hasty("lean_compile", path=path)).startswith("FAIL 1 error")


async def test_a_result_is_not_picked_up_after_the_file_has_changed(hasty):
    path = hasty.write(gated(hasty.root, "two"))
    assert (await first(hasty, "lean_compile", path=path)).startswith("RUNNING")
    hasty.write("", "two")
    await until(lambda: not server(hasty.root)["running"])
    hasty.write("example : 1 = 2 := rfl", path)
    assert (await hasty("lean_compile", path=path)).startswith("FAIL")


async def test_an_edit_ends_the_work_on_the_text_before_it(hasty):
    path = hasty.write("")
    reply = await first(hasty, "lean_edit", path=path, new=LOOP)
    assert reply.startswith("RUNNING") and "lean_compile picks it up" in reply
    await first(hasty, "lean_edit", path=path, old="repeat rw [Nat.add_comm]", new="sorry")
    assert (await hasty("lean_compile", path=path)).startswith("SORRY")
    await until(lambda: not server(hasty.root)["running"])


async def test_past_the_queue_length_a_call_is_refused_before_it_writes(hasty):
    slow = [hasty.write(gated(hasty.root, "three")) for _ in range(3)]
    await together(*(first(hasty, "lean_compile", path=path) for path in slow))
    assert "Retry in 1 s" in await hasty.error("lean_edit", path="Lib/New.lean", new="def a := 1")
    assert not (hasty.root / "Lib/New.lean").exists()
    hasty.write("", "three")
    for path in slow:
        assert await hasty("lean_compile", path=path) == "PASS"


@pytest.mark.parametrize("megabytes", [2, 9])
async def test_an_oversize_text_is_refused_and_the_session_goes_on(hasty, megabytes):
    assert "max_file_mb" in await hasty.error("lean_run", code="-" * (megabytes << 20))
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
