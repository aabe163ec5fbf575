"""The index on disk: what is read again, what is shared, and what survives."""

import os
import shutil
from contextlib import asynccontextmanager
from uuid import uuid4

import anyio
import pytest

from lean_mcp.api.run import run_snippet
from lean_mcp.api.search import search
from lean_mcp.api.workspace import Workspace
from lean_mcp.cli.main import main
from lean_mcp.project.header import Header, Import
from lean_mcp.search.index.compiled_modules import Library, modules_of
from lean_mcp.search.index.indexer import Indexer
from lean_mcp.settings import Settings
from tests.agent import make_project
from tests.project.bench import LIGHT

pytestmark = pytest.mark.anyio


def project(root):
    """Its modules are new to the cache that all tests share."""
    make_project(root)
    for name in "AB":
        (root / "Lib" / f"{name}.lean").write_text(LIGHT + f'def yak{name} := "{uuid4()}"\n')
    return root


@asynccontextmanager
async def built(root, **settings):
    settings = Settings(project=root, data_dir=root / ".data", search_toolchain=(), **settings)
    async with Workspace.open(settings) as ws:
        assert (await run_snippet(ws, LIGHT + "import Lib.A\nimport Lib.B")).status == "PASS"
        yield ws, Indexer(ws.project, await ws.engine.backend(), ws.tasks)


def own_names(indexer):
    return sorted(name for index in indexer.own for name in index.names)


async def test_only_a_changed_module_is_read_again_and_projects_share(tmp_path):
    root = project(tmp_path / "one")
    async with built(root) as (ws, indexer):
        left = ws.settings.cache_dir / "index/1/shelves" / str(uuid4())  # By 0.1.0, long ago.
        left.parent.mkdir(parents=True, exist_ok=True)
        left.touch()
        os.utime(left, (1, 1))
        assert await indexer.update() >= 2
        assert not left.exists()
        assert await indexer.update() == 0
        (root / "Lib/B.lean").write_text(LIGHT + f'def yakC := "{uuid4()}"\n')
        await ws.project.setup(Header(False, (Import("Lib.B"),)), None, ws.progress)
        assert await indexer.update() == 1
        assert own_names(indexer) == ["yakA", "yakC"]
    async with built(shutil.copytree(root, tmp_path / "two")) as (_, indexer):
        assert await indexer.update() == 0
        assert own_names(indexer) == ["yakA", "yakC"]


async def test_a_build_is_partial_then_survives_interruption_and_damage(tmp_path):
    async with built(project(tmp_path / "p"), index_wait=0) as (ws, indexer):
        with anyio.CancelScope() as scope:
            await indexer.update(lambda done, total: done == total - 1 and scope.cancel())
        assert scope.cancelled_caught

        indexer = Indexer(ws.project, await ws.engine.backend(), ws.tasks)
        indexer.refresh()
        await indexer.wait_until_usable()
        assert indexer.notes[0].startswith("Partial: the index is still being built")
        while indexer.notes:
            await anyio.sleep(0.02)
        assert own_names(indexer) == ["yakA", "yakB"]

        [index] = [path for library, (path, _) in indexer._open.items() if library.own]
        index.write_bytes(index.read_bytes()[:100])
        (ws.settings.project / ".lake/build/lib/lean/Junk.olean").write_text("junk")
        indexer = Indexer(ws.project, await ws.engine.backend(), ws.tasks)
        assert await indexer.update() == 0
        assert own_names(indexer) == ["yakA", "yakB"]
        assert indexer.notes == ["Not searched, since Lean cannot read them: Junk."]


def test_the_command(tmp_path, capsys):
    settings = ["--search-toolchain", "Init", "--embedding-model", str(tmp_path / "absent")]
    assert main(["index", "--project", str(make_project(tmp_path / "p")), *settings]) == 0
    printed = capsys.readouterr()
    assert " declarations in " in printed.out
    assert "Indexing: 100%" in printed.err
    assert "will use words alone" in printed.err


async def test_a_first_search_has_hits_before_the_index_is_whole(tmp_path, unindexed, monkeypatch):
    monkeypatch.setattr("lean_mcp.search.index.indexer._FIRST_PART_SECONDS", 0.05)
    async with built(project(tmp_path / "p"), cache_dir=unindexed(), index_wait=0) as (ws, _):
        assert (await search(ws, "Nat.add_comm", "name")).notes[0].startswith("Partial")
        # Names come before any statement, and the first modules' statements before the last's.
        for query, kind in [("vector zip append", "name"), ("Monad, StateT", "type")]:
            while not (found := await search(ws, query, kind, limit=1)).hits:
                await anyio.sleep(0.02)
            assert found.notes[0].startswith("Partial: the index is still being built")


def test_listing_a_library_opens_no_compiled_file(tmp_path):
    def listed(folder):
        return [module.digest for module in modules_of(Library(folder), "", tmp_path / "memos")]

    one = tmp_path / "one"
    one.mkdir()
    for name in "AB":
        os.mkfifo(one / f"{name}.olean")  # Whoever opens it waits for ever.
    (one / "A.olean.hash").write_text("6028c1447456871e")
    hashed, stamped = listed(one)
    two = one.rename(tmp_path / "two")
    assert listed(two)[0] == hashed
    assert listed(two)[1] != stamped
    (two / "A.olean.hash").write_text("0000000000000001")
    os.utime(two / "A.olean", (1, 1))
    assert listed(two)[0] != hashed
