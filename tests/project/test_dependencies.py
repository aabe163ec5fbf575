import json
from dataclasses import replace

import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.launcher import Launcher
from lean_mcp.project.manifest import ManifestEntry, package_of
from tests.project.bench import LIGHT

pytestmark = pytest.mark.anyio

DEP = {
    "lakefile.toml": 'name = "dep"\n[[lean_lib]]\nname = "Dep"\nleanOptions.maxRecDepth = 77',
    "Dep/Base.lean": LIGHT + "def base := 1",
    "Dep/Top.lean": LIGHT + "import Dep.Base\ndef top := base",
    "Dep/Unused.lean": "",
}
LIB = {"Lib/A.lean": LIGHT + "import Dep.Top", "Lib/B.lean": LIGHT + "import Lib.A"}


def requiring(source):
    return f'name = "p"\n[[lean_lib]]\nname = "Lib"\n[[require]]\nname = "dep"\n{source}\n'


def requiring_in_lean(source):
    return f"import Lake\nopen Lake DSL\npackage p\nlean_lib Lib\nrequire dep from {source}\n"


def manifest(url, rev, name="dep"):
    entry = {"type": "git", "name": name, "url": url, "rev": rev, "inherited": False}
    return json.dumps({"version": "1.1.0", "packagesDir": ".lake/packages", "packages": [entry]})


async def test_a_git_dependency_is_fetched_built_and_follows_the_manifest(bench):
    url, first = str(bench.folder / "dep"), bench.commit(DEP)
    files = {
        "lakefile.toml": requiring(f'git = "{url}"'),
        "lake-manifest.json": manifest(url, first),
    }
    project = await bench.open(LIB | files)
    assert project.revisions() == {"dep": first}
    before = await bench.setup("Lib.B")
    assert not list(bench.root.glob(".lake/packages/**/Unused.olean"))

    source = project.source_of("Dep.Top")
    assert project.display(source) == "Dep/Top.lean"
    assert project.resolve("Dep/Top.lean") == source
    with pytest.raises(LeanMcpError, match="read-only"):
        project.resolve("Dep/Top.lean", write=True)
    inside = await bench.setup("Dep.Base", path="Dep/Top.lean")
    assert (inside.module_name, inside.options) == ("Dep.Top", {"maxRecDepth": 77})

    second = bench.commit({"Dep/Base.lean": LIGHT + "def base := 2"})
    bench.write({"lake-manifest.json": manifest(url, second)})
    assert (await bench.setup("Lib.B")).stamp != before.stamp
    assert await bench.value_of("Lib.B", "top") == "2"
    bench.write({"Dep/Base.lean": LIGHT + "def base := nope"}, bench.root / ".lake/packages/dep")
    with pytest.raises(ImportsFailed, match=r"^Dep/Base\.lean:3:13 error"):
        await bench.setup("Lib.B")


async def test_a_missing_manifest_is_made_when_no_editable_code_would_run(bench):
    revision = bench.commit(DEP)
    source = f'git = "{bench.folder / "dep"}"\nrev = "{revision}"'
    project = await bench.open({"lakefile.toml": requiring(source)})
    assert project.revisions() == {"dep": revision}


async def test_a_lakefile_in_lean_is_not_run_outside_the_sandbox_to_make_a_manifest(bench):
    if (await bench.open()).sandbox_name is None:
        pytest.skip("no sandbox here")
    (bench.root / "lake-manifest.json").unlink()
    with pytest.raises(LeanMcpError, match="lake update"):
        await bench.open({"lakefile.lean": requiring_in_lean(f'git "{bench.folder}/dep"')})


async def test_a_package_inside_the_project_counts_as_its_own(bench):
    bench.write(DEP, bench.root / "sub")
    project = await bench.open({"lakefile.toml": requiring('path = "sub"')})
    await bench.setup("Dep.Base")
    assert bench.root / "sub/.lake/build/lib/lean" in project.own_lib_dirs
    assert project.display(project.resolve("Dep/Base.lean", write=True)) == "sub/Dep/Base.lean"


async def test_a_dependency_that_cannot_be_fetched_leaves_nothing_in_its_place(bench):
    url = str(bench.folder / "nowhere")
    files = {
        "lakefile.toml": requiring(f'git = "{url}"'),
        "lake-manifest.json": manifest(url, "ab"),
    }
    with pytest.raises(LeanMcpError, match="Could not fetch the dependency dep"):
        await bench.open(files)
    assert not (bench.root / ".lake/packages/dep").exists()


@pytest.mark.parametrize("linked", [".lake/packages", ".lake/packages/dep"])
async def test_a_checkout_that_projects_share_by_a_link_is_built_and_read_only(bench, linked):
    url, revision = "file:///nowhere", bench.commit(DEP, "store/dep")
    (bench.root / linked).parent.mkdir(parents=True)
    (bench.root / linked).symlink_to(bench.folder / linked.replace(".lake/packages", "store"))
    files = {
        "lakefile.toml": requiring(f'git = "{url}"'),
        "lake-manifest.json": manifest(url, revision),
    }
    project = await bench.open(LIB | files)
    await bench.setup("Lib.A")
    assert await bench.value_of("Lib.A", "top") == "1"
    assert project.resolve("Dep/Top.lean") == bench.folder / "store/dep/Dep/Top.lean"
    with pytest.raises(LeanMcpError, match="read-only"):
        project.resolve(".lake/packages/dep/Dep/Top.lean", write=True)


async def test_a_path_dependency_is_built_and_watched_even_through_links(bench):
    bench.write(DEP, bench.folder / "real/dep")
    (bench.root / "vendor").symlink_to(bench.folder / "real")
    (bench.folder / "link").symlink_to(bench.root)
    files = {"lakefile.toml": requiring('path = "vendor/dep"')}
    project = await bench.open(LIB | files, project=bench.folder / "link")
    await bench.setup("Lib.B")
    assert project.own_lib_dirs == (bench.root / ".lake/build/lib/lean",)
    bench.write({"Dep/Base.lean": LIGHT + "def base := nope"}, bench.folder / "real/dep")
    with pytest.raises(ImportsFailed, match=r"^Dep/Base\.lean:3:13 error"):
        await bench.setup("Lib.B")


async def test_a_fresh_clone_of_mathlib_is_not_compiled(bench):
    mathlib = {
        "lakefile.toml": 'name = "mathlib"\n[[lean_lib]]\nname = "Mathlib"',
        "Mathlib.lean": "",
    }
    url, revision = str(bench.folder / "dep"), bench.commit(mathlib)
    lakefile = requiring(f'git = "{url}"').replace('"dep"', '"mathlib"')
    await bench.open(
        {"lakefile.toml": lakefile, "lake-manifest.json": manifest(url, revision, "mathlib")}
    )
    with pytest.raises(ImportsFailed, match="lake exe cache get"):
        await bench.setup("Mathlib")
    assert not list(bench.root.rglob("*.olean"))


def test_only_an_older_lake_may_save_lakefiles_in_the_projects_own_checkouts(bench, real_toolchain):
    entries = [
        ManifestEntry(name="dep", type="git"),
        ManifestEntry(name="far", type="path", dir="../far"),
    ]
    packages = [package_of(entry, bench.root) for entry in entries]
    for package in packages:
        bench.write({"lakefile.lean": ""}, package.folder)
    for version, folders in [("4.27.0-rc1", [packages[0].folder / ".lake/config"]), ("4.31.0", [])]:
        launcher = Launcher(
            bench.root, replace(real_toolchain, version=version), bench.settings(), None
        )
        assert launcher.dependency_config_dirs(packages) == folders
