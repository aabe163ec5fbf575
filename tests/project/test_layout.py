import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import module_name, name_parts
from lean_mcp.project.project import Project
from lean_mcp.project.root import find_root

pytestmark = pytest.mark.anyio


async def test_paths_outside_are_refused(bench):
    project = await bench.open({"Lib/A.lean": ""})
    bench.write({"Secret.lean": "", "pröject x2/A.lean": ""}, bench.folder)
    (bench.root / "Link.lean").symlink_to(bench.folder / "Secret.lean")
    (bench.root / "Dangling.lean").symlink_to(bench.folder / "New.lean")
    (bench.root / "up").symlink_to(bench.folder)
    outside = ["../Secret.lean", "../pröject x2/A.lean", "Link.lean", "Dangling.lean", "up/N.lean"]
    for path in [*outside, str(bench.folder / "Secret.lean"), str(project.toolchain.lean)]:
        for write in (False, True):
            with pytest.raises(LeanMcpError, match="outside the project"):
                project.resolve(path, write=write)
    for path in ["", "a\0b", "x" * 300, "x" * 10**6, "\ud800"]:
        with pytest.raises(LeanMcpError):
            project.resolve(path)


async def test_only_the_projects_own_lean_files_are_writable(bench):
    project = await bench.open()
    assert project.resolve("Lib/New.lean", write=True) == bench.root / "Lib/New.lean"
    for path in [
        "Init/Core.lean",
        ".lake/X.lean",
        "lean-toolchain",
        "lakefile.toml",
    ]:
        project.resolve(path)
        with pytest.raises(LeanMcpError, match=r"read-only|not a \.lean file"):
            project.resolve(path, write=True)


async def test_displayed_paths_lead_back_to_their_files(bench):
    project = await bench.open({"Lib/A.lean": "", "Init/Core.lean": ""})
    hidden = project.toolchain.source_dirs[0] / "Init/Core.lean"
    for file, shown in [
        (project.source_of("Lib.A"), "Lib/A.lean"),
        (project.source_of("Init.Data.List.Basic"), "Init/Data/List/Basic.lean"),
        (project.source_of("Lake.Build"), "Lake/Build.lean"),
        (hidden, str(hidden)),
    ]:
        assert project.display(file) == shown
        assert project.resolve(shown) == file
    assert project.has_module("Lean")
    assert not project.has_module("Mathlib")


async def test_a_lakefile_cannot_widen_what_is_readable(bench):
    bench.write({"Secret.lean": ""}, bench.folder)
    project = await bench.open({"lakefile.toml": 'name="p"\n[[lean_lib]]\nname="L"\nsrcDir=".."'})
    assert project.source_of("Secret") is None
    with pytest.raises(LeanMcpError, match="outside"):
        project.resolve("../Secret.lean")


async def test_the_root_is_the_nearest_package_or_else_the_named_folder(bench, monkeypatch):
    bench.project = await Project.open(bench.settings(), print)
    assert (bench.project.root, (await bench.setup("Lean")).options) == (bench.root, {})
    assert not list(bench.root.iterdir())
    bench.write({"lakefile.toml": "", "Lib/Deep/A.lean": ""})
    monkeypatch.chdir(bench.root / "Lib/Deep")
    assert find_root(bench.settings(project=None)) == bench.root
    bench.write({".lake/packages/dep/lakefile.toml": ""})
    assert find_root(bench.settings(project=bench.root / ".lake/packages/dep")) == bench.root
    with pytest.raises(LeanMcpError, match="does not exist"):
        find_root(bench.settings(project=bench.root / "typo"))


def test_module_names_keep_odd_components():
    parts = ("A", "b.c", "1st", "d e")
    assert name_parts(module_name(parts)) == parts
