"""Hidden and git-ignored files, as the tools and as Lean see them. The secrets are made up."""

import os
import random
import shutil
import subprocess

import anyio
import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.hidden_files.visibility import Visibility
from lean_mcp.system import folder_changes
from lean_mcp.system.process import run
from lean_mcp.system.sandbox import choose_sandbox
from tests.agent import make_project
from tests.project.bench import WITH_IO
from tests.project.test_dependencies import DEP, manifest, requiring

pytestmark = pytest.mark.anyio

SECRET = "hunter2-made-up"
IGNORE = "/.lake\n*.key\nprivate/\nGenerated/\nlake-manifest.json\n*.lrat\n"
SECRETS = [
    ".env",
    ".git/config",
    ".aws/credentials",
    "api.key",
    "private/deep/token.txt",
    "Lib/Deep/.netrc",
    "Lib/Deep/tls.key",
    "Lib/Generated/token.txt",
    "docs/local.txt",  # By the .gitignore beside it.
    "excluded.txt",  # By .git/info/exclude.
    "ünï cödé\n.key",
    "inner/own.txt",  # By the .gitignore of a repository inside.
    ".lake/.env",
    "data/problems/store.sqlite",
    "data/tenants/a/Proof.lean",
]
VISIBLE = [
    "table.csv",
    "tracked.key",
    "Lib/Deep/A.lean",
    "Lib/Deep/table.csv",
    "Lib/Generated/G.lean",
    "Lib/A.lean-t-1-1.lrat",
    ".drafts/Try.lean",
    "inner/table.csv",
]


def git(folder, *args):
    subprocess.run(["git", "-C", folder, *args], check=True, capture_output=True)


@pytest.fixture(params=["landlock", "bubblewrap", "seatbelt"])
def sandbox(request):
    try:
        return choose_sandbox(request.param).name
    except LeanMcpError:
        pytest.skip(f"{request.param} does not work here")


def for_tools(project, names):
    readable = set()
    for name in names:
        try:
            project.resolve(name)
            readable.add(name)
        except LeanMcpError as error:
            assert "ignored by git" in str(error)
    return readable


async def for_programs(project, names):
    script = 'for name; do if cat "$name" > /dev/null; then printf "%s:" "$name"; fi; done'
    result = await run(project.launch(["/bin/sh", "-c", script, "sh", *names]))
    assert result.code == 0, result.log
    return set(result.stdout.split(":")[:-1])


async def test_tools_and_programs_read_the_same_files(bench, sandbox):
    root, url, revision = bench.root, str(bench.folder / "dep"), bench.commit(DEP)
    git(root, "init")
    bench.write(dict.fromkeys({*SECRETS, *VISIBLE} - {".git/config"}, "x"))
    rules = {"docs/.gitignore": "local.txt", "inner/.gitignore": "own.txt"}
    bench.write({".gitignore": IGNORE, ".git/info/exclude": "excluded.txt", **rules})
    git(root / "inner", "init")
    git(root, "add", "--force", "tracked.key")
    (root / "soft.txt").symlink_to(".env")
    (root / "Soft.lean").symlink_to("api.key")
    (root / "folder").symlink_to(".aws")
    os.link(root / ".aws/credentials", root / "Lib/Deep/hard.txt")
    os.link(root / ".env", root / "Hard.lean")
    links = ["soft.txt", "Soft.lean", "folder/credentials", "Lib/Deep/hard.txt", "Hard.lean"]
    files = {
        "lakefile.toml": requiring(f'git = "{url}"'),
        "lake-manifest.json": manifest(url, revision),
    }
    project = await bench.open(files, sandbox=sandbox, data_dir=root / "data")
    visible = {*VISIBLE, "lake-manifest.json", ".lake/packages/dep/Dep/Top.lean"}
    names = [*visible, *SECRETS, *links, ".lake/packages/dep/.git/config"]
    assert for_tools(project, names) == visible
    assert await for_programs(project, names) == visible
    for path in (".gitignore", "private/lakefile.lean", ".aws/lakefile.lean", "data/A.lean"):
        with pytest.raises(LeanMcpError):
            project.resolve(path, write=True)

    allowed = [root / ".aws", root / "private/deep/token.txt"]
    project = await bench.open(files, sandbox=sandbox, sandbox_read=[*allowed, bench.folder])
    names = [".aws/credentials", "private/deep/token.txt", "api.key", ".git/config"]
    assert for_tools(project, names) == await for_programs(project, names) == {*names[:2]}


@pytest.mark.parametrize(
    ("outer", "expected"),
    [(None, {"a.txt", "b.pem"}), ("*.pem", {"a.txt"}), ("*", {"a.txt", "b.pem"})],
    ids=["no repository", "subfolder", "ignored subfolder"],
)
def test_a_project_need_not_be_a_repository(bench, outer, expected):
    names = ["a.txt", "b.pem", "c.key", ".env"]
    bench.write({".gitignore": "*.key", **dict.fromkeys(names, "x")})
    if outer:
        git(bench.folder, "init")
        bench.write({".gitignore": outer}, bench.folder)
    visibility = Visibility(bench.root, bench.settings())
    visibility.parts([])
    assert {name for name in names if not visibility.is_secret(bench.root / name)} == expected


@pytest.mark.parametrize("polled", [False, True])
def test_what_is_secret_follows_any_change_at_once(bench, monkeypatch, polled):
    if polled:
        monkeypatch.setattr(folder_changes.FolderChanges, "_watch", lambda *_: -1)
    root, rng = bench.root, random.Random(1)
    git(root, "init")
    visibility = Visibility(root, bench.settings())
    visibility.parts([])
    folders = ["", "a/", "a/b/", "c/", ".h/"]
    for _ in range(40):
        folder, step = rng.choice(folders), rng.random()
        if step < 0.5:
            bench.write({folder + rng.choice(["x.txt", "y.key", ".z"]): "x"})
        elif step < 0.7:
            rules = rng.choice([f"{folder}.gitignore", ".git/info/exclude"])
            bench.write({rules: rng.choice(["*.key", "b/", "x.*", "!y.key", ""])})
        elif step < 0.8:
            git(root, "add", "--force", ".")
        elif step < 0.9:
            git(root, "read-tree", "--empty")
        elif folder and (root / folder).exists():
            shutil.rmtree(root / "moved", ignore_errors=True)
            (root / folder).rename(root / "moved")
        files = [f.relative_to(root) for f in root.rglob("*.*") if f.is_file()]
        files = [str(file) for file in files if file.parts[0] != ".git"]
        asked = subprocess.run(
            ["git", "check-ignore", "--stdin"],
            input="\n".join(files),
            cwd=root,
            capture_output=True,
            text=True,
        )
        expected = {*asked.stdout.split(), *(file for file in files if "/." in f"/{file}")}
        assert {file for file in files if visibility.is_secret(root / file)} == expected


async def test_a_hidden_file_in_the_build_folder_is_secret(bench, sandbox):
    lakefile = 'name = "p"\nbuildDir = "out"\n[[lean_lib]]\nname = "Lib"'
    files = {"lakefile.toml": lakefile, ".gitignore": "/out", "Lib/A.lean": "prelude"}
    project = await bench.open(files, sandbox=sandbox)
    await bench.setup("Lib.A")
    reading = """#eval show IO Unit from do
  IO.FS.writeFile "out/log" (toString (← (IO.FS.readFile "out/.env").toBaseIO).isOk)"""
    bench.write({"out/.env": SECRET, "Lib/B.lean": f"{WITH_IO}import Lib.A\n{reading}"})
    await bench.setup("Lib.B")
    assert (bench.root / "out/log").read_text() == "false"
    names = ["out/lib/lean/Lib/B.olean", "out/.env"]
    assert for_tools(project, names) == await for_programs(project, names) == {names[0]}


async def test_a_project_with_many_files_builds_and_keeps_its_secrets(bench, sandbox):
    reading = """#eval show IO Unit from do
  if (← (IO.FS.readFile "Lib/.env").toBaseIO).isOk then throw (IO.userError "read")"""
    files = {f"Lib/M{number}.lean": "" for number in range(1100)}
    await bench.open(
        files | {"Lib/.env": SECRET, "Lib/M7.lean": WITH_IO + reading}, sandbox=sandbox
    )
    await bench.setup("Lib.M7")
    assert list(bench.root.rglob("M7.olean"))


async def test_a_warm_server_keeps_its_worker_but_gives_out_no_secret(serve, tmp_path, sandbox):
    root = make_project(tmp_path / "p")
    git(root, "init")
    async with serve(root, sandbox=sandbox) as agent:

        async def read(name):
            reply = await agent("lean_run", code=f'#eval IO.FS.readFile ("{name}!".dropRight 1)')
            assert SECRET not in reply
            return reply.startswith("PASS")

        def save(text, name):
            (root / agent.write(text, "draft")).rename(root / name)

        # Saving sources keeps the worker. Each process has a temporary folder of its own.
        path = agent.write('def a := 0\n#eval IO.getEnv "TMPDIR"', "Top.lean")
        first = await agent("lean_compile", path=path)
        agent.write("", "Lib/New.lean")
        agent.write("", "plans.md")
        git(root, "add", ".")
        assert await agent("lean_edit", path=path, old="0", new="1") == first

        agent.write(IGNORE, ".gitignore")
        agent.write(f"def key := {SECRET}", ".env")
        agent.write("plain", "Lib/Sub/table.csv")
        (root / "Lib/Link.lean").symlink_to(root / ".env")
        for path in (".env", ".git/config", "Lib/Link.lean", str(root / "Lib/../.env")):
            for tool, more in [
                ("lean_lookup", {"show": "source"}),
                ("lean_lookup", {"line": 1}),
                ("lean_compile", {}),
                ("lean_run", {"code": "#check key"}),
                ("lean_edit", {"old": "def kez", "new": ""}),
                ("lean_problem", {"name": "p"}),
            ]:
                assert SECRET not in await agent.error(tool, path=path, **more)
        for text in ('#eval include_str "../.env"', "import Lib.Link"):
            reply = await agent.compile(text)
            assert reply.startswith("FAIL") and SECRET not in reply
        assert await read("Lib/Sub/table.csv") and not await read(".env")

        for name in ("Lib/Sub/.env", "Lib/new.key", ".env", "late.key"):
            save(SECRET, name)
            assert not await read(name)
        for name in ("new.csv", "Lib/Sub/new.csv", "New.lean", "New.lean", "notes.md"):
            save("plain", name)
            assert await read(name)
        agent.write(IGNORE + "*.csv\n", ".gitignore")
        assert not await read("new.csv")
        git(root, "add", "--force", "new.csv")
        assert await read("new.csv")
        (root / "new.csv").rename(root / ".git/moved")
        assert not await read(".git/moved")

        # A call that is at work when the secret appears.
        agent.write("plain", "fresh/table.txt")
        waiting = """#eval show IO _ from do
  while !(← System.FilePath.pathExists "fresh/.env") do IO.sleep 1
  IO.FS.readFile "fresh/.env" """
        assert await read("fresh/table.txt")

        async def appear():
            await anyio.sleep(0.3)
            save(SECRET, "fresh/.env")

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(appear)
            reply = await agent("lean_run", code=waiting)
        assert reply.startswith("FAIL") and SECRET not in reply
