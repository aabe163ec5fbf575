"""Each registration, started the way that its client would start it."""

import argparse
import json
import os
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from lean_mcp.cli.clients.entries import Local, make_entry
from lean_mcp.cli.main import main
from lean_mcp.config import load_settings
from lean_mcp.settings import Settings
from tests.agent import make_project

REPOSITORY = Path(__file__).parents[2]
CONFIGS = REPOSITORY / "configs"


def registration(name):
    text = (CONFIGS / name).read_text()
    if name.endswith(".toml"):
        return tomllib.loads(text)["mcp_servers"]["lean"]
    return json.loads(text)["mcpServers"]["lean"]


@pytest.fixture
def commands(tmp_path):
    """A folder with the package's commands, as pip would install them from this checkout."""
    scripts = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["scripts"]
    for name, entry_point in scripts.items():
        module, function = entry_point.split(":")
        code = (
            f"import sys; sys.path.insert(0, {str(REPOSITORY)!r}); "
            f"from {module} import {function}; sys.exit({function}())"
        )
        script = tmp_path / name
        script.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", code])} "$@"\n')
        script.chmod(0o755)
    return tmp_path


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A project whose background process stays between the tests."""
    root = make_project(tmp_path_factory.mktemp("registrations") / "project")
    yield root
    main(["stop", "--project", str(root)])


@pytest.mark.anyio
@pytest.mark.parametrize("name", ["claude-code.mcp.json", "codex.config.toml", "cursor.mcp.json"])
async def test_the_server_starts_and_finds_the_project(name, commands, root, tmp_path):
    entry = registration(name)
    env = {key: os.environ[key] for key in os.environ if key.startswith(("LEAN_MCP_", "XDG_"))}
    env |= {key: os.environ[key] for key in entry.get("env_vars", []) if key in os.environ}
    env |= {k: v.replace("${workspaceFolder}", str(root)) for k, v in entry.get("env", {}).items()}
    env["LEAN_MCP_IDLE_EXIT"] = "60"
    env["PATH"] = f"{commands}{os.pathsep}{os.environ['PATH']}"
    # Cursor does not promise a working directory.
    folder = tmp_path if name.startswith("cursor") else root
    server = StdioServerParameters(
        command=entry["command"], args=entry["args"], env=env, cwd=folder
    )
    async with Client(server, mode="legacy") as client:
        assert "lean_search" in {tool.name for tool in (await client.list_tools()).tools}
        reply = "RUNNING"
        while reply.startswith("RUNNING"):
            reply = (await client.call_tool("lean_compile", {"path": "Lib.lean"})).content[0].text
        assert reply.startswith("PASS")


@pytest.mark.parametrize("name", ["claude-code.mcp.json", "codex.config.toml", "cursor.mcp.json"])
def test_each_is_what_install_writes(name):
    client = name.split(".")[0].removesuffix("-code")
    made = make_entry(
        client, Local(["lean-mcp"]), {}, reply_within=Settings().reply_within, project=False
    )
    assert registration(name) == made


def test_clients_wait_longer_than_the_server_takes():
    within = Settings().reply_within
    assert registration("claude-code.mcp.json")["timeout"] > within * 1000
    assert registration("codex.config.toml")["tool_timeout_sec"] > within


def test_the_example_settings_load():
    settings = load_settings(argparse.Namespace(config=CONFIGS / "lean-mcp.toml"), {})
    assert settings.max_workers == 4
