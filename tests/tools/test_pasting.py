import pytest

from tools.pasting import run


@pytest.mark.anyio
async def test_what_is_solved_in_the_library_compiles_when_pasted(lean):
    folder = lean.root / "Lib" / "Pasting"
    folder.mkdir()
    tally = await run(lean, folder, places=6, per_file=6, lines=120, seed=1)
    assert tally["places"] == 6 and tally["pastes"] >= 12
    assert tally["WRONG pastes"] == 0
