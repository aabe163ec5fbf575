"""A part of the worker that fails costs only its feature. `tools/break_parts.py` breaks each one.

The broken parts here do not import the core, so that Lake need not compile it again.
"""

import secrets
import shutil

import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine import choice
from lean_mcp.engine.operations.checking import Check, TimeCommands
from lean_mcp.engine.operations.naming import LookUp
from lean_mcp.engine.parts import PARTS, SOURCES, PartMissing
from lean_mcp.engine.source import Source
from lean_mcp.settings import Settings
from tools.break_parts import MISSING_CALL, BrokenSite, Drill

pytestmark = pytest.mark.anyio


def test_every_part_is_listed():
    assert {file.stem for file in SOURCES.glob("Parts/*.lean")} == {part.name for part in PARTS}


async def test_a_part_that_does_not_compile_costs_its_feature_and_those_built_on_it(tmp_path):
    site = BrokenSite(tmp_path.resolve())
    (site.sources / "Parts/Search.lean").write_text(MISSING_CALL)
    (site.sources / "Parts/GoalSearch.lean").write_text("import Search\n")
    drill = Drill(site, "Search")
    assert [part.name for part in drill.lost] == ["Search", "Lookup", "Patterns", "GoalSearch"]
    assert await drill.run() == []


async def test_a_part_that_crashes_when_loaded_costs_no_warm_process(tmp_path, monkeypatch):
    sources = shutil.copytree(SOURCES, tmp_path / "worker")
    crash = f"builtin_initialize IO.Process.exit 3 -- {secrets.token_hex()}, so that it is built"
    (sources / "Parts/Lookup.lean").write_text(crash)
    monkeypatch.setattr(choice, "SOURCES", sources)
    said = []
    settings = Settings(project=tmp_path, data_dir=tmp_path / "data", engine="worker")
    async with Workspace.open(settings, show=said.append) as ws:
        source = Source("example : True := by trivial", document="kept")
        assert (await ws.engine.call(Check(), source)).elaborated == 1
        said.clear()
        with pytest.raises(PartMissing, match=r"lacks lean_lookup.*lean-mcp doctor") as raised:
            await ws.engine.call(LookUp(name="True"), source)
        assert "loading did not finish" in raised.value.reason
        assert "lookup" in said[0].lower()
        # This part has a tactic, and is loaded after the imports.
        assert (await ws.engine.call(TimeCommands(), Source(source.text))).tactics
        assert (await ws.engine.call(Check(), source)).elaborated == 0
