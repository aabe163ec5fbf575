import pytest

from lean_mcp.server.daemon.handles import handle_numbers
from lean_mcp.server.daemon.router import Router
from lean_mcp.settings import Settings


@pytest.fixture
def started(tmp_path, monkeypatch, sockets):
    """A router in a folder that holds these empty files."""

    def start(*files):
        for name in files:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        monkeypatch.chdir(tmp_path)
        return Router(Settings(data_dir=tmp_path / ".data", socket_dir=sockets))

    return start


def test_the_only_project_below_serves_from_the_start(started, tmp_path):
    router = started("code/lean/lakefile.lean", "code/lean/A.lean", ".hidden/lakefile.toml")
    assert router.first == tmp_path / "code/lean"
    for path in ("code/lean/A.lean", "A.lean"):
        assert router.route("lean_compile", {"path": path}) == (router.first, {"path": "A.lean"})


def test_a_problem_stays_with_its_project(started, tmp_path):
    router = started("a/lakefile.toml", "a/A.lean", "b/lakefile.toml", "b/B.lean")
    assert router.route("lean_run", {})[0] == tmp_path / ".data/scratch"
    router.route("lean_problem", {"name": "p", "path": "a/A.lean"})
    assert router.route("lean_lookup", {"name": "p", "path": "b/B.lean"})[0] == tmp_path / "b"
    assert router.route("lean_compile", {"path": "Init/Core.lean"})[0] == tmp_path / "b"
    assert router.route("lean_submit", {"problem": "p"})[0] == tmp_path / "a"
    assert router.route("lean_compile", {"path": "B.lean"})[0] == tmp_path / "b"


def test_a_state_goes_to_the_project_that_made_it(started, tmp_path, sockets):
    router = started("a/lakefile.toml", "a/A.lean", "b/lakefile.toml", "b/B.lean")
    made = {}
    for name in "aba":
        router.route("lean_compile", {"path": f"{name}/{name.upper()}.lean"})
        made[f"s{next(handle_numbers(sockets / 'handles', tmp_path / name))}"] = tmp_path / name
    for state, root in made.items():
        for written in (state, f"[{state}]"):
            assert router.route("lean_try", {"state": written})[0] == root
    for unknown in ("s" + "9" * 18, "s" + "9" * 5000, "s-1", "simp"):
        assert router.route("lean_try", {"state": unknown})[0] == tmp_path / "a"


def test_a_file_in_no_package_gets_its_toolchain_or_the_folder(started, tmp_path):
    router = started("old/lean-toolchain", "old/x/A.lean", "notes/B.lean")
    assert router.route("", {"path": "old/x/A.lean"}) == (tmp_path / "old", {"path": "x/A.lean"})
    assert router.route("", {"path": "notes/B.lean"})[0] == tmp_path


def test_what_a_build_leaves_in_a_project_is_no_project(started, tmp_path):
    inner = ["a/out/lakefile.toml", "a/out/lean-toolchain", "a/out/A.lean"]
    router = started("a/lakefile.toml", "b/lakefile.toml", *inner)
    assert router.route("", {"path": "a/out/A.lean"})[0] == tmp_path / "a"


def test_nothing_is_reached_from_the_home_folder(started, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    router = started("a/lakefile.toml", "a/A.lean")
    assert router.route("", {"path": "a/A.lean"})[0] == tmp_path / ".data/scratch"


@pytest.mark.parametrize(
    "path", ["../outside.lean", "link.lean", "x" * 5000 + ".lean", "a\0.lean", "", 3, None]
)
def test_any_other_path_is_left_for_the_project_to_refuse(started, tmp_path, path):
    (tmp_path.parent / "outside.lean").touch()
    (tmp_path / "link.lean").symlink_to(tmp_path.parent / "outside.lean")
    router, arguments = started(), {"path": path, "state": [], "problem": {}}
    assert router.route(None, arguments) == (router.first, arguments)
