"""A problem's imports: the default ones, building them, and whether they have changed."""

from contextlib import suppress

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.project import Project
from lean_mcp.project.trusted_libraries import build_mark, versions
from lean_mcp.store.database import OWN, PINNED, Locked
from safeverify import facts
from safeverify.worker_export import Export


async def with_library(ws: Workspace, text: str) -> str:
    """After `import Mathlib`, if the project has it and the text has no header."""
    imports = ws.library_imports().strip()
    with suppress(ImportsFailed):
        engine = ws.engine
        if imports and await engine.header(text) == await engine.header(""):
            return f"{imports}\n\n{text}"
    return text


async def build_imports(ws: Workspace, text: str, context: str | None) -> str | None:
    """Their stamp, or None if they do not build: the call that needs them says why."""
    project = ws.project
    with suppress(ImportsFailed):
        header = await ws.engine.header(text)
        setup = await project.setup(header, project.context_file(context), ws.progress)
        return repr((setup.stamp, setup.module_name, setup.options))
    return None


async def library_versions(project: Project, exported: Export) -> dict[str, str]:
    """A hash for each trusted library that a text imports."""
    found = versions(project, facts.modules_for(exported))
    if modules := exported.pinned_modules:
        found[PINNED] = await anyio.to_thread.run_sync(build_mark, project, modules)
    return found


async def changed_libraries(ws: Workspace, locked: Locked) -> str:
    """Says which trusted libraries are no longer those that the problem was locked with."""
    project = ws.project
    await build_imports(ws, locked.problem.source, locked.context)  # Only then does a change show.
    now = await library_versions(project, locked.problem.export)
    changed = sorted({name for name, _ in now.items() ^ locked.versions.items()} - {OWN})
    return changed_text(changed) if changed else ""


def changed_text(changed: list[str]) -> str:
    return (
        f"{', '.join(changed)} changed after the problem was locked. Restore that version, or "
        "lock the statement under a new name."
    )
