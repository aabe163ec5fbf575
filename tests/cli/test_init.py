"""Mathlib here is a local repository, which a registry on loopback points to."""

import argparse
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from subprocess import run

import pytest

from lean_mcp.cli import init
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Toolchain
from tests.agent import PIN, VERSION
from tests.needs import need

pytestmark = pytest.mark.anyio

MATHLIB = {
    "lakefile.toml": 'name = "mathlib"\n[[lean_lib]]\nname = "Mathlib"\n'
    '[[lean_exe]]\nname = "cache"',
    "Mathlib.lean": "def standIn := 7",
    "cache.lean": """def main (args : List String) : IO Unit :=
  IO.FS.createDirAll s!".lake/packages/mathlib/.lake/build/lib/lean/Mathlib/{args.head!}"
""",
}


async def initialise(bench, mathlib=False):
    return await init.run(bench.settings(), argparse.Namespace(folder=None, mathlib=mathlib))


@pytest.fixture
def registry(bench, monkeypatch):
    need(shutil.which("curl"), "curl")
    source = {"gitUrl": (bench.folder / "dep").as_uri()}
    package = {"name": "mathlib", "fullName": "leanprover-community/mathlib", "sources": [source]}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path.endswith("/mathlib") else 404)
            self.end_headers()
            self.wfile.write(json.dumps(package).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        monkeypatch.setenv("RESERVOIR_API_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
        monkeypatch.setattr(Toolchain, "from_conda", False)
        bench.write({"lean-toolchain": PIN})
        yield
        server.shutdown()


async def test_a_new_project_builds_and_keeps_the_files_that_were_there(bench):
    bench.write({"README.md": "Mine.", ".gitignore": "mine\n"})
    assert await initialise(bench) == 0
    assert (bench.root / "lean-toolchain").read_text() == f"{PIN}\n"
    assert (bench.root / "README.md").read_text() == "Mine."
    assert (bench.root / ".gitignore").read_text().startswith("mine\n")
    bench.project = await Project.open(bench.settings(), print)
    assert (await bench.setup("ProjectX.Basic", path="ProjectX.lean")).module_name == "ProjectX"
    with pytest.raises(LeanMcpError, match="already"):
        await initialise(bench)


async def test_mathlib_comes_at_the_toolchains_release_with_its_cache(
    bench, registry, real_toolchain
):
    if real_toolchain.before(4, 26):
        pytest.skip("this Lake cannot choose a release of Mathlib")
    release = bench.commit(MATHLIB)
    run(
        ["git", "-c", "tag.gpgSign=false", "tag", f"v{VERSION}"],
        cwd=bench.folder / "dep",
        check=True,
    )
    bench.commit({"Mathlib.lean": "def later := 8"})
    assert await initialise(bench, mathlib=True) == 0
    assert list(bench.root.glob(".lake/packages/mathlib/**/Mathlib/get"))
    bench.project = await Project.open(bench.settings(), print)
    assert bench.project.revisions() == {"mathlib": release}


async def test_a_failed_download_says_how_to_go_on(bench, registry, real_toolchain):
    advice = (
        "another Lean" if real_toolchain.before(4, 26) else "`lake update && lake exe cache get`"
    )
    with pytest.raises(LeanMcpError, match=advice):
        await initialise(bench, mathlib=True)


async def test_mathlib_is_refused_with_a_lean_that_its_cache_does_not_fit(
    bench, real_toolchain, monkeypatch
):
    monkeypatch.setattr(Toolchain, "from_conda", True)
    monkeypatch.setenv("PATH", str(real_toolchain.lean.parent))
    monkeypatch.setenv("ELAN_HOME", str(bench.folder / "none"))
    with pytest.raises(LeanMcpError, match="Install elan"):
        await initialise(bench, mathlib=True)
    assert not list(bench.root.iterdir())


def test_any_folder_gives_a_name_that_can_be_imported():
    folders = ["my-proofs", "lean", "2024 IMO", "数学"]
    names = ["MyProofs", "ProofsLean", "Proofs2024IMO", "Proofs"]
    assert [init.library_name(Path(folder)) for folder in folders] == names
