"""Trouble with a part of the worker is blamed on no text, and a kill does not cost the part."""

import json
import os
import signal

import anyio
import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.from_file import run_batch
from lean_mcp.engine import part_builder, selftest, worker
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.exporting import ExportText
from lean_mcp.engine.parts import EXPORT, PartMissing
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source
from lean_mcp.settings import Settings

pytestmark = pytest.mark.anyio


@pytest.fixture
def settings(tmp_path):
    (project := tmp_path / "project").mkdir()
    return Settings(project=project, data_dir=tmp_path / "data", engine="worker")


async def test_a_batch_stops_if_the_worker_cannot_export(settings, tmp_path, monkeypatch):
    async def faults(spawn, part, libraries, progress):
        return {"export": "gave a wrong answer"} if part is EXPORT else {}

    monkeypatch.setattr(selftest, "part_faults", faults)
    row = {"id": "a", "statement": "theorem a : True := sorry", "code": "theorem a : True := ⟨⟩"}
    (rows := tmp_path / "rows.jsonl").write_text(json.dumps(row))
    with pytest.raises(PartMissing, match="lacks problems and submissions"):
        await run_batch(settings, rows, tmp_path / "results.jsonl")


async def test_a_self_test_that_is_killed_from_outside_starts_again(settings, tmp_path):
    async with Workspace.open(settings) as ws:
        chosen, started = await ws.engine.choice(), []

        async def spawn():
            started.append(await chosen.backend.dispatcher.spawn())
            if len(started) == 1:
                os.kill(started[0].child.pid, signal.SIGKILL)
            return started[-1]

        assert await selftest.core_faults(spawn, tmp_path, lambda _: None) == {}
        assert [process.child.alive for process in started] == [False, False]


async def test_a_part_that_is_slow_to_load_is_no_fault_of_the_text(settings, monkeypatch):
    async with Workspace.open(settings) as ws:
        await ws.engine.prepare(ExportText)
        (chosen := await ws.engine.choice()).parts.stop_building()
        monkeypatch.setattr(worker, "_LOAD_SECONDS", 0)
        process = await chosen.backend.dispatcher.spawn()
        try:
            with pytest.raises(Stopped) as raised:
                await process.call(ExportText(), Work(Source(""), 60))
        finally:
            await process.child.aclose()
        assert (raised.value.kind, raised.value.loading) == ("timeout", True)


async def test_a_closed_workspace_builds_no_more_parts(settings, monkeypatch):
    """A server closes one and goes on when `lean-toolchain` changes."""
    began, ended = anyio.Event(), anyio.Event()

    async def endless(*_):
        began.set()
        try:
            await anyio.sleep_forever()
        finally:
            ended.set()

    monkeypatch.setattr(part_builder, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(part_builder.PartBuilder, "_prepare", endless)
    async with Workspace.open(settings) as ws:
        await ws.engine.backend()
        with anyio.fail_after(30):
            await began.wait()
            await ws.aclose()
            await ended.wait()
        assert ended.is_set()
