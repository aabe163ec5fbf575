"""The self-test decides the engine. A real worker stands in for a faulty one by lying."""

import pytest

from lean_mcp.api.run import run_snippet
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine import choice, selftest
from lean_mcp.engine.operations.checking import Checked
from lean_mcp.engine.worker import Worker
from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings

pytestmark = pytest.mark.anyio


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """With a worker that reports nothing about the texts for which `forgets` holds."""
    faults = selftest.core_faults
    monkeypatch.setattr(selftest, "core_faults", lambda spawn, _, say: faults(spawn, tmp_path, say))

    def open_(forgets, sent, **settings):
        class Liar(Worker):
            async def call(self, request, work):
                if request.op == "check":
                    sent.append(self._envelope(request.op, "", work))
                reply = await super().call(request, work)
                if isinstance(reply, Checked) and forgets(work.source.text):
                    reply.commands = []
                return reply

        monkeypatch.setattr(choice, "Worker", Liar)
        return Workspace.open(Settings(project=tmp_path, data_dir=tmp_path / "data", **settings))

    return open_


async def test_a_sound_worker_is_tested_once(workspace):
    for tested in (True, False):
        async with workspace(lambda text: False, sent := []) as ws:
            chosen = await ws.engine.choice()
            assert (chosen.backend.name, chosen.lacks, bool(sent)) == ("worker", (), tested)


async def test_if_only_reuse_fails_it_goes_off(workspace):
    async with workspace(lambda text: "skip" in text, sent := []) as ws:
        chosen = await ws.engine.choice()
        assert (chosen.backend.name, chosen.lacks) == ("worker", ("reuse after an edit",))
        assert (await run_snippet(ws, "example : 1 = 1 := rfl")).status == "PASS"
        assert sent[-1].reuse is False


async def test_a_worker_that_misses_errors_is_not_used(workspace):
    async with workspace(lambda text: True, []) as ws:
        chosen = await ws.engine.choice()
        assert chosen.backend.name == "lsp" and "check gave a wrong answer" in chosen.why
        assert (await run_snippet(ws, "example : 1 = 2 := rfl")).status == "FAIL"
    async with workspace(lambda text: True, sent := [], engine="worker") as ws:
        with pytest.raises(LeanMcpError, match="failed its self-test"):
            await ws.engine.backend()
        assert not sent
