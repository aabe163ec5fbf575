"""Chooses the project for each call of a stdio client, which may start above several projects.

A call belongs to the project of its `path`, else of its `state` or problem, else of the last call.
A path that the project lacks is also looked for from the folder where the client started.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.manifest import lakefile_in
from lean_mcp.project.root import find_root, holds_home, root_below, start_folder
from lean_mcp.server.daemon import address
from lean_mcp.server.daemon.handles import gave_out
from lean_mcp.settings import Settings

Arguments = dict[str, Any]


def _file(base: Path, path: str) -> Path | None:
    """The real Lean file that a path names from a folder."""
    # Unlike Path.is_file, this answers False for any name that cannot be used.
    exists = path.endswith(".lean") and os.path.isfile(base / path)  # noqa: PTH113
    return (base / path).resolve() if exists else None


class Router:
    def __init__(self, settings: Settings) -> None:
        self._start = self.first = start_folder(settings)
        """The project that serves until a call names another."""
        with suppress(LeanMcpError):  # The first request reports it.
            self.first = find_root(settings)
        self._settings = settings
        self._holds_start = self._start.is_relative_to(self.first)
        self._roams = not (
            holds_home(self._start) or (self._holds_start and lakefile_in(self.first))
        )
        self._current = self.first
        self._used = {self.first}
        self._problems: dict[str, Path] = {}

    def route(self, tool: object, arguments: Arguments) -> tuple[Path, Arguments]:
        """The project, and the arguments: the very same object if they need no change."""
        given = {name: value for name, value in arguments.items() if isinstance(value, str)}
        # Loading the tools to ask for a call's `Effects` would delay every client's start.
        problem = given.get("name" if tool == "lean_problem" else "problem", "")
        known = self._owner(given.get("state", "")) or self._problems.get(problem)
        root = known or self._current
        if (path := given.get("path")) and (found := self._locate(path)):
            file, root = found
            if file != _file(root, path):
                short = file.relative_to(root) if file.is_relative_to(root) else file
                arguments = {**arguments, "path": str(short).encode(errors="replace").decode()}
        if tool == "lean_problem" and problem and given.keys() & {"path", "statement"}:
            self._problems[problem] = root
        self._current = root
        self._used.add(root)
        return root, arguments

    def _owner(self, state: str) -> Path | None:
        """No two projects give out the same handle, and each refuses one that is not its own."""
        for used in self._used if state and len(self._used) > 1 else ():
            with suppress(LeanMcpError):
                root = find_root(self._settings.model_copy(update={"project": used}))
                if gave_out(address.handles(address.private(self._settings, root)), root, state):
                    return used
        return None

    def _locate(self, path: str) -> tuple[Path, Path] | None:
        """The file and its project. None leaves the path to the project, as for a library's."""
        if not self._roams:
            below = self._holds_start and self._start != self.first
            nearby = below and not _file(self.first, path) and _file(self._start, path)
            return (nearby, self.first) if nearby else None
        # Replies give paths from their own project's root.
        files = ((_file(root, path), root) for root in self._used)
        found = {file: root for file, root in files if file and file.is_relative_to(root)}
        file = _file(self._start, path)
        data = self._settings.data_dir
        if file and file.is_relative_to(self._start) and not file.is_relative_to(data):
            root = root_below(self._start, file)
            found[file] = self.first if root == self._start and self._holds_start else root
        if len(found) > 1:
            places = " or ".join(map(str, sorted(found)))
            raise LeanMcpError(f"Several projects have {path}. Give it as {places}.")
        return next(iter(found.items()), None)
