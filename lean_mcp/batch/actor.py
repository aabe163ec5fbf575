"""What runs on a Ray node: one warm pool with a few lanes. Ray calls it from several threads."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Any

from anyio.from_thread import start_blocking_portal

import lean_mcp
import safeverify
from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.environment import Environment, environment
from lean_mcp.batch.runner import Runner, settings_for
from lean_mcp.engine.operations.exporting import ExportText
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.rows import Result, Row
from lean_mcp.settings import Settings
from lean_mcp.system import machine

_PER_NODE = ("project", "cache_dir", "data_dir")


def with_program(found: Environment) -> Environment:
    """Adds a hash of this program's own source."""
    digest = hashlib.sha256()
    for package in (lean_mcp, safeverify):
        for file in sorted(Path(package.__path__[0]).rglob("*")):
            if file.suffix in (".py", ".lean") and ".lake" not in file.parts:
                digest.update(file.read_bytes())
    return {**found, "lean-mcp": digest.hexdigest()}


class Actor:
    _runner: Runner
    _timeout: float

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal())

    def open(
        self, values: Mapping[str, Any], lanes: int, share: float, modules: Sequence[str]
    ) -> Environment | str:
        """The node's environment, or why it has none. `share` is this pool's part of the node."""
        own = {name: os.environ.get(f"LEAN_MCP_{name.upper()}") for name in _PER_NODE}
        settings = Settings.model_validate({**values, **{k: v for k, v in own.items() if v}})
        memory = settings.pool_memory_mb or machine.memory() >> 21
        ours = settings.model_copy(update={"pool_memory_mb": int(memory * share)})
        opening = self._portal.wrap_async_context_manager(Workspace.open(settings_for(ours, lanes)))
        try:
            ws = self._stack.enter_context(opening)
            found = self._portal.call(environment, ws, modules)
            self._portal.call(ws.engine.prepare, ExportText)
        except LeanMcpError as error:
            return str(error)
        self._runner, self._timeout = self._portal.call(Runner, ws, lanes), settings.timeout
        return with_program(found)

    def judge(self, rows: Sequence[Row]) -> list[Result]:
        """In one lane, since they have been put together for the starts that they share."""
        results: dict[int, Result] = {}
        groups = (group for _, group in groupby(enumerate(rows), lambda entry: entry[1].problem))
        self._portal.call(self._runner.judge_groups, groups, self._timeout, results.__setitem__, 1)
        return [results[number] for number in range(len(rows))]
