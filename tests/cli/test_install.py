"""`lean-mcp install`, on files as people keep them."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lean_mcp.cli.clients import json_text
from lean_mcp.cli.main import main
from tests.agent import make_project

FILES = {"claude": ".mcp.json", "codex": ".codex/config.toml", "cursor": ".cursor/mcp.json"}
JSON = """\
// Mine.
{
\t"mcpServers": { // All of them.
\t\t// About other.
\t\t"other": {"command": "é // \\" }", "args": ["a",],}, /* Trailing. */
\t},
\t"number": 1.50
}"""
TOML = """\
# Mine.
model = 'm'   # Beside.

[mcp_servers.other]
command = "é"

# About the profile.
[profiles.p]
model = "n"
"""
KEPT = [
    ("cursor", JSON),
    ("cursor", "\ufeff" + JSON.replace("\n", "\r\n")),
    ("claude", '{"mcpServers":{"other":{"command":"x"}}}'),
    ("claude", '{\n  "mcpServers": {},\n  "numStartups": 3\n}\n'),
    ("codex", TOML),
    ("codex", "\ufeff" + TOML.replace("\n", "\r\n")),
    ("codex", TOML.rstrip()),
]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(make_project(tmp_path / "project") / "Lib")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "project"


def write(root, client, text):
    file = root / FILES[client]
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def servers(file):
    text = file.read_text("utf-8-sig")
    if file.suffix == ".toml":
        return tomllib.loads(text)["mcp_servers"]
    return json_text.load(text)["mcpServers"]


@pytest.mark.parametrize(("client", "text"), KEPT)
def test_it_runs_twice_and_is_undone_to_the_byte(root, client, text):
    file = write(root, client, text)
    before = servers(file)
    assert main(["install", client]) == 0
    once = file.read_bytes()
    assert servers(file) == before | {"lean": servers(file)["lean"]}
    assert (b"\r\n" not in once) or b"\n" not in once.replace(b"\r\n", b"")
    assert main(["install", client]) == 0
    assert file.read_bytes() == once
    assert main(["install", client, "--remove"]) == 0
    assert file.read_bytes() == text.encode() + b"\n" * (text == TOML.rstrip())


@pytest.mark.parametrize("client", FILES)
@pytest.mark.parametrize("scope", [[], ["--user"]])
def test_a_file_that_it_made_goes_again(root, client, scope, tmp_path):
    def files():
        return {path for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    assert main(["install", client, *scope, "--dry-run"]) == 0
    assert files() == before
    assert main(["install", client, *scope]) == 0
    [made] = files() - before
    place = ".claude.json" if scope and client == "claude" else FILES[client]
    assert made == (tmp_path / "home" if scope else root) / place
    assert main(["install", client, *scope, "--remove"]) == 0
    assert files() == before


def test_what_the_user_added_to_the_entry_stays(root):
    text = (
        '[mcp_servers.lean]\ncommand = "/old/lean-mcp"  # Why.\nargs = ["--no-watch"]\n'
        'tool_timeout_sec = 900\n\n[mcp_servers.lean.env]\nA = "b"\n\n# About x.\n[x]\ny = 1\n'
    )
    file = write(root, "codex", text)
    assert main(["install", "codex", "--command", "lean-mcp", "--cache-dir", "here"]) == 0
    entry = servers(file)["lean"]
    assert (entry["command"], entry["args"]) == ("lean-mcp", ["--no-watch"])
    assert entry["env"] == {"A": "b", "LEAN_MCP_CACHE_DIR": str(root / "Lib/here")}
    assert entry["tool_timeout_sec"] == 900
    assert "# Why." in file.read_text()
    assert main(["install", "codex", "--remove"]) == 0
    assert file.read_text().strip() == "# About x.\n[x]\ny = 1"


@pytest.mark.parametrize(
    "text", ['mcp_servers = { o = { command = "x" } } # c\n', 'mcp_servers.o.command = "x" # c\n']
)
def test_other_ways_to_write_toml(root, text):
    file = write(root, "codex", text)
    assert main(["install", "codex"]) == 0
    assert servers(file).keys() == {"o", "lean"}
    assert main(["install", "codex", "--remove"]) == 0
    assert servers(file) == {"o": {"command": "x"}}
    assert "# c" in file.read_text()


@pytest.mark.parametrize("client", FILES)
def test_a_remote_server_takes_the_place_of_a_local_one_and_has_no_token(root, client, monkeypatch):
    monkeypatch.setenv("LEAN_MCP_TOKEN", "hush")
    assert main(["install", client]) == 0
    assert main(["install", client, "--url", "https://example.org:8000"]) == 0
    file = root / FILES[client]
    entry = servers(file)["lean"]
    assert entry["url"] == "https://example.org:8000/mcp"
    assert not entry.keys() & {"command", "args", "env", "env_vars"}
    assert "LEAN_MCP_TOKEN" in file.read_text()
    for flags in (["--token", "hush"], ["--url", "https://me:hush@example.org/mcp"]):
        assert main(["install", client, *flags]) == 2
    assert "hush" not in file.read_text()


@pytest.mark.parametrize(
    ("client", "text", "why"),
    [
        ("claude", '{"mcpServers": {"lean": {"command": "uvx"}}}', "another server"),
        ("claude", '{"mcpServers": {', "line 1"),
        ("claude", '{"mcpServers": []}', "not a table"),
        ("claude", '{"mcpServers": {"lean": {"command": "lean-mcp", "env": 1}}}', "malformed"),
        ("cursor", "{}".encode("utf-16"), "not UTF-8"),
        ("codex", "[a\n", "line 1"),
    ],
)
def test_a_file_that_it_cannot_edit_is_left_alone(root, client, text, why, capsys):
    file = write(root, client, text)
    before = file.read_bytes()
    assert main(["install", client]) == 2
    assert why in capsys.readouterr().err
    assert file.read_bytes() == before


def test_a_link_and_a_mode_stay(root, tmp_path):
    (real := tmp_path / "dotfile").write_text("{}")
    real.chmod(0o640)
    (root / ".mcp.json").symlink_to(real)
    assert main(["install", "claude", "--reply-within", "200"]) == 0
    assert (root / ".mcp.json").is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    assert servers(real)["lean"]["timeout"] > 200_000


GAPS = st.lists(st.sampled_from([" ", "\n", "\n  ", "// c, }\n", '/* "c\n */']), max_size=2).map(
    "".join
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.data(), st.lists(st.sampled_from("abc"), unique=True), st.sampled_from("abc"))
def test_any_layout_keeps_its_values_and_comments(data, keys, key):
    def gap():
        return data.draw(GAPS)

    members = [f'{gap()}"{name}": [1, "//"]{gap()}' for name in keys]
    comma = "," if keys and data.draw(st.booleans()) else ""
    text = f"{gap()}{{{','.join(members)}{comma}{gap()}}}{gap()}"
    values = dict.fromkeys(keys, json.loads('[1, "//"]'))
    assert json_text.load(text) == values
    changes = [(json_text.put(text, [key], {"x": 1}), values | {key: {"x": 1}})]
    if key in keys:
        changes.append((json_text.drop(text, [key]), {k: values[k] for k in keys if k != key}))
    for changed, expected in changes:
        assert json_text.load(changed) == expected
        assert (changed.count("// c"), changed.count("/*")) == (
            text.count("// c"),
            text.count("/*"),
        )
