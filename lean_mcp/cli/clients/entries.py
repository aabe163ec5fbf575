"""Where each client keeps its servers, and what this server's entry holds there.

An entry that is made again keeps what the user has added to it. A token is only ever named by its
variable.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Literal

from lean_mcp.cli.clients.config_file import ConfigFile, Entry

Client = Literal["claude", "codex", "cursor"]

TOKEN_VARIABLE = "LEAN_MCP_TOKEN"
AS_MODULE = ["-P", "-m", "lean_mcp"]

_STARTUP_SECONDS = 30
_LOCAL_KEYS = {"command", "args", "env", "env_vars", "envFile", "cwd"}
_REMOTE_KEYS = {"url", "headers", "bearer_token_env_var", "http_headers", "env_http_headers"}
# Codex strips the server's environment of all but a few variables.
_PASSED_ON = [
    # Which Lean runs, and how.
    "ELAN_HOME", "ELAN_TOOLCHAIN", "LD_LIBRARY_PATH", "LEAN_CC", "LEAN_NUM_THREADS", "SDKROOT",
    # Where our files are.
    "LEAN_MCP_CONFIG", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "HF_HOME",
    # Downloads: git and curl read the lower-case names.
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
    "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "HF_ENDPOINT", "HF_HUB_OFFLINE",
    # Dependencies that git fetches over SSH.
    "SSH_AUTH_SOCK", "GIT_SSH_COMMAND",
]  # fmt: skip


@dataclass(frozen=True)
class Local:
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Remote:
    url: str
    token_variable: str = TOKEN_VARIABLE


def config_file(client: Client, project: Path | None) -> ConfigFile:
    """The project's file, or for None the user's."""
    home = Path.home()
    if client == "codex":
        folder = project / ".codex" if project else os.environ.get("CODEX_HOME") or home / ".codex"
        return ConfigFile(Path(folder, "config.toml"), "mcp_servers")
    if client == "cursor":
        path = (project or home) / ".cursor" / "mcp.json"
    elif project:
        path = project / ".mcp.json"
    else:
        path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or home, ".claude.json")
    return ConfigFile(path, "mcpServers")


def is_ours(entry: object, server: Local | Remote) -> bool:
    """Whether it starts or reaches a lean-mcp. Another server may have the name that we want."""
    if not isinstance(entry, dict):
        return False
    if "url" in entry:
        same = isinstance(server, Remote) and server.url == entry["url"]
        return same or TOKEN_VARIABLE in str(entry)
    command = str(entry.get("command"))
    same = isinstance(server, Local) and list(server.command) == [command]
    return same or PurePath(command).stem == "lean-mcp" or "lean_mcp" in entry.get("args", [])


def make_entry(
    client: Client, server: Local | Remote, old: Entry, *, reply_within: float, project: bool
) -> Entry:
    """Left to their defaults, the clients begin without the tools, and then hide them from view."""
    unwanted = _REMOTE_KEYS if isinstance(server, Local) else _LOCAL_KEYS
    entry = {key: value for key, value in old.items() if key not in unwanted}
    if isinstance(server, Local):
        entry |= _local(client, server, entry)
    else:
        entry |= _remote(client, server, entry)
    seconds = max(120, round(reply_within) + 60)
    if client == "claude":
        entry["timeout"] = max(entry.get("timeout", 0), seconds * 1000)
        entry.setdefault("alwaysLoad", True)
    elif client == "codex":
        entry.setdefault("startup_timeout_sec", _STARTUP_SECONDS)
        entry["tool_timeout_sec"] = max(entry.get("tool_timeout_sec", 0), seconds)
        entry.setdefault("omit_tools_from", ["deferred"])
        if project:  # Codex does not start at all if a required server fails.
            entry.setdefault("required", True)
    return entry


def _local(client: Client, server: Local, old: Entry) -> Entry:
    command, *arguments = server.command
    own = list(old.get("args", []))
    own = own[own.index("lean_mcp") + 1 :] if "lean_mcp" in own else own
    entry: Entry = {} if client == "codex" else {"type": "stdio"}
    entry |= {"command": command, "args": [*arguments, *own]}
    if client == "codex":
        passed = old.get("env_vars", [])
        entry["env_vars"] = [*passed, *(name for name in _PASSED_ON if name not in passed)]
    # Cursor does not promise a working directory.
    env = {"LEAN_MCP_PROJECT": "${workspaceFolder}"} if client == "cursor" else {}
    if env := {**env, **old.get("env", {}), **server.env}:
        entry["env"] = env
    return entry


def _remote(client: Client, server: Remote, old: Entry) -> Entry:
    if client == "codex":
        return {"url": server.url, "bearer_token_env_var": server.token_variable}
    variable = f"env:{server.token_variable}" if client == "cursor" else server.token_variable
    headers = {**old.get("headers", {}), "Authorization": f"Bearer ${{{variable}}}"}
    return {"type": "http", "url": server.url, "headers": headers}
