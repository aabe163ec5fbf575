"""The agents that the loop can drive. Each has the shape of `session.Agent`."""

import shlex
import shutil
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.loop.agents.claude import Claude
from lean_mcp.loop.agents.codex import Codex
from lean_mcp.loop.agents.command import CommandAgent
from lean_mcp.loop.session import Agent


def choose(text: str, model: str | None, cache_dir: Path) -> Agent:
    """`text` is a command line. A program named `claude` or `codex` is that client."""
    try:
        program, *arguments = shlex.split(text)
    except ValueError:
        raise LeanMcpError(f"--agent {text!r} is no command line.") from None
    if not (found := shutil.which(program)):
        raise LeanMcpError(f"The agent {program} is not installed, or not on PATH.")
    kinds: dict[str, type[Claude | Codex | CommandAgent]] = {"claude": Claude, "codex": Codex}
    kind = kinds.get(Path(program).stem, CommandAgent)
    return kind([str(Path(found).absolute()), *arguments], model, cache_dir)
