"""A stand-in with Mathlib's shape: git packages, one of which notes hashes beside its sources."""

import json
import os
import subprocess

import anyio
import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.warm_up import warming_up
from tests.needs import need
from tests.project.bench import LIGHT, WITH_IO
from tests.project.test_dependencies import DEP, LIB, manifest, requiring

pytestmark = pytest.mark.anyio

WIDGETS = {
    "lakefile.toml": 'name = "widgets"\n[[input_file]]\nname = "js"\npath = "widget/main.js"\n'
    '[[lean_lib]]\nname = "Widgets"\nneeds = ["js"]',
    ".gitignore": "/.lake\n/widget/*.hash\n",
    "widget/main.js": "1",
    "Widgets.lean": LIGHT + 'def script := "1"',
}


def lakefile(name, library, **requires):
    tables = (f'[[require]]\nname = "{n}"\ngit = "{url}"\n' for n, url in requires.items())
    return f'name = "{name}"\n[[lean_lib]]\nname = "{library}"\n' + "".join(tables)


def pinning(bench, **commits):
    entries = [
        json.loads(manifest(str(bench.folder / name), commit, name))["packages"][0]
        for name, commit in commits.items()
    ]
    return json.dumps({"version": "1.1.0", "packagesDir": ".lake/packages", "packages": entries})


def release(bench, number):
    """Publishes Mathlib and its widgets, and gives their commits."""
    new = {"widget/main.js": str(number), "Widgets.lean": f'{LIGHT}def script := "{number}"'}
    widgets = bench.commit(WIDGETS | new, "widgets")
    files = {
        "lakefile.toml": lakefile("mathlib", "Mathlib", widgets=bench.folder / "widgets"),
        "lake-manifest.json": pinning(bench, widgets=widgets),
        ".gitignore": "/.lake\n",
        "Mathlib.lean": LIGHT + "import Mathlib.Basic",
        "Mathlib/Basic.lean": LIGHT + f"import Widgets\ndef release := {number}",
    }
    return {"mathlib": bench.commit(files, "mathlib"), "widgets": widgets}


def users_lake(bench, *args):
    """Stands for `lake exe cache get` too, which moves the checkouts and leaves them built."""
    env = {**os.environ, "LAKE_CACHE_DIR": str(bench.folder / "users-cache")}
    subprocess.run(["lake", *args], cwd=bench.root, env=env, check=True, capture_output=True)


def state(bench):
    files = (bench.root / ".lake/packages").rglob("*")
    # Git's objects are hard links into the published repository.
    files = (f for f in files if "objects" not in f.parts and f.suffix != ".nobuild")
    return {file: file.stat().st_mtime_ns for file in files if file.is_file()}


async def test_a_pull_that_moves_mathlib_changes_nothing_until_the_user_acts(bench, serve):
    mathlib = bench.folder / "mathlib"
    uses = {
        "lakefile.toml": lakefile("uses", "Uses", mathlib=mathlib),
        "Uses.lean": LIGHT + "import Mathlib",
    }
    others = {"uses": bench.commit(uses, "uses")}
    files = {
        "lakefile.toml": lakefile("p", "Lib", mathlib=mathlib, uses=bench.folder / "uses"),
        "lake-manifest.json": pinning(bench, **release(bench, 1), **others),
        "Lib/A.lean": "import Mathlib\n#eval (release, script)",
        "Lib/B.lean": LIGHT + "import Uses",
    }
    bench.write(files)
    users_lake(bench, "build", "Mathlib")
    async with serve(bench.root) as agent:
        assert '(1, "1")' in await agent("lean_compile", path="Lib/A.lean")
        before = state(bench)
        bench.write({"lake-manifest.json": pinning(bench, **release(bench, 2), **others)})
        await anyio.sleep(1.5)  # The watcher's turn.
        reply, _ = await agent.result("lean_compile", path="Lib/A.lean")
        assert "lake exe cache get" in reply
        assert state(bench) == before

        users_lake(bench, "env", "true")  # As an editor does: moved, and not built.
        before = state(bench)
        for path in ("Lib/A.lean", "Lib/B.lean"):
            reply = await agent("lean_compile", path=path)
            assert reply.startswith("FAIL") and "lake exe cache get" in reply
        assert state(bench) == before

        users_lake(bench, "build", "Mathlib")
        assert '(2, "2")' in await agent("lean_compile", path="Lib/A.lean")
        assert await agent("lean_compile", path="Lib/B.lean") == "PASS"


async def test_a_clone_of_mathlib_is_compiled_only_for_the_users_own_changes(bench):
    release(bench, 1)
    subprocess.run(["git", "clone", "-q", bench.folder / "mathlib", bench.root], check=True)
    users_lake(bench, "build", "Mathlib")
    await bench.open({"lakefile.toml": (bench.root / "lakefile.toml").read_text()})
    bench.commit({"Mathlib/Basic.lean": LIGHT + "def release := 2"}, "mathlib")
    subprocess.run(["git", "pull", "-q"], cwd=bench.root, check=True)
    with pytest.raises(ImportsFailed, match="lake exe cache get"):
        await bench.setup("Mathlib")
    bench.write({"Mathlib/Basic.lean": LIGHT + "def release := 3"})
    await bench.setup("Mathlib")
    assert await bench.value_of("Mathlib", "release") == "3"


@pytest.mark.parametrize("sandbox", ["auto", "off"])
async def test_only_a_call_fetches_builds_or_moves_a_dependency(bench, sandbox):
    checkout = bench.root / ".lake/packages/widgets"
    files = {
        "lakefile.toml": lakefile("p", "Lib", widgets=bench.folder / "widgets"),
        "lake-manifest.json": pinning(bench, widgets=bench.commit(WIDGETS, "widgets")),
        "Lib.lean": LIGHT + "import Widgets",
    }
    with warming_up(), pytest.raises(LeanMcpError, match="background"):
        await bench.open(files, sandbox=sandbox)
    assert not checkout.exists()
    await bench.open(files, sandbox=sandbox)

    async def only_in_a_call():
        before = state(bench)
        with warming_up(), pytest.raises(LeanMcpError, match="background"):
            await bench.setup("Lib")
        assert state(bench) == before
        await bench.setup("Lib")

    await only_in_a_call()
    bench.write({"widget/main.js.hash": "1"}, checkout)
    second = bench.commit({"widget/main.js": "2"}, "widgets")
    bench.write({"lake-manifest.json": pinning(bench, widgets=second)})
    bench.write({"Mine.lean": ""}, checkout)
    with pytest.raises(LeanMcpError, match=r"could lose[^$]*Mine\.lean"):
        await bench.setup("Lib")
    (checkout / "Mine.lean").unlink()
    await only_in_a_call()
    assert not (checkout / "widget/main.js.hash").exists()
    users_lake(bench, "build", "--no-build", "Lib")


async def test_a_checkout_with_another_owner_is_used_and_kept(bench, monkeypatch):
    need(os.getuid() == 0, "root, to give files away")
    url, revision = str(bench.folder / "dep"), bench.commit(DEP)
    files = {
        "lakefile.toml": requiring(f'git = "{url}"'),
        "lake-manifest.json": manifest(url, revision),
        "table.csv": "x",
    }
    await bench.open(LIB | files)
    await bench.setup("Lib.A")
    subprocess.run(["git", "init", "-q", bench.root], check=True)
    bench.write({".gitconfig": "[safe]\ndirectory = *\n"}, bench.folder / "home")
    for sandbox in ("auto", "off"):
        bench.write({"Lib/B.lean": f"{LIB['Lib/B.lean']} -- {sandbox}"})
        subprocess.run(["chown", "-R", "12345", bench.root], check=True)
        before = state(bench)
        project = await bench.open(files, sandbox=sandbox)
        await bench.setup("Lib.B")
        assert state(bench) == before
        assert project.resolve("table.csv")

        revision = bench.commit({"Dep/Unused.lean": f"-- {sandbox}"})
        files["lake-manifest.json"] = manifest(url, revision)
        bench.write(files)
        with pytest.raises(LeanMcpError, match=r"safe\.directory"):
            await bench.setup("Lib.B")
        with monkeypatch.context() as patch:
            patch.setenv("HOME", str(bench.folder / "home"))
            await bench.setup("Lib.B")


async def test_lakes_artifact_cache_may_be_on(bench):
    on = "enableArtifactCache = true\n"
    url = str(bench.folder / "dep")
    revision = bench.commit(DEP | {"lakefile.toml": on + DEP["lakefile.toml"]})
    files = {
        "lakefile.toml": on + requiring(f'git = "{url}"'),
        "lake-manifest.json": manifest(url, revision),
    }
    await bench.open(LIB | files)
    users_lake(bench, "build", "Lib.A")
    for number in (1, 2, 1):  # The last is in the cache.
        bench.write({"Lib/A.lean": LIGHT + f"import Dep.Top\ndef a := top + {number}"})
        await bench.setup("Lib.B")
    assert await bench.value_of("Lib.B", "a") == "2"


async def test_a_copied_dependency_is_built_in_its_copy(bench):
    bench.write(DEP, bench.folder / "dep")
    project = await bench.open(LIB | {"lakefile.toml": requiring('path = "../dep"\ncopy = true')})
    await bench.setup("Lib.A")
    assert project.source_of("Dep.Top") == bench.root / ".lake/packages/dep/Dep/Top.lean"
    assert not list((bench.folder / "dep").rglob("*.olean"))
    assert json.loads((bench.root / "lake-manifest.json").read_text())["packages"][0]["copy"]


async def test_a_changed_input_of_a_target_is_seen_at_once(bench):
    await bench.open(WIDGETS | {"Widgets.lean": WITH_IO + 'def js := include_str "widget/main.js"'})
    before = await bench.setup("Widgets")
    bench.write({"widget/main.js": "2"})
    assert (await bench.setup("Widgets")).stamp != before.stamp
