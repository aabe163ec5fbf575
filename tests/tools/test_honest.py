import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.settings import Settings
from tools.honest import run


@pytest.mark.anyio
async def test_library_theorems_are_accepted_and_their_weakenings_are_not(tmp_path):
    (tmp_path / "project").mkdir()
    settings = Settings(project=tmp_path / "project", data_dir=tmp_path / "data")
    async with Workspace.open(settings) as ws:
        tally = await run(ws, files=2, per_file=4, lines=60, seed=1)
    assert tally == {"files": 2, "honest proofs accepted": 8, "added False rejected": 8}
