"""Builds that nobody waits for. They give way to calls, to edits and to the user's own Lake."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
from anyio.to_thread import run_sync

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.project import Project
from lean_mcp.project.running_lake import user_is_building
from lean_mcp.project.warm_up import warming_up, yielding

T = TypeVar("T")

_POLL_SECONDS = 0.25


async def when_idle(
    project: Project, build: Callable[[], Awaitable[T]], wanted: Callable[[], bool] = lambda: True
) -> T | None:
    """Runs `build` at low priority. None if it gave way, or is no longer `wanted`."""
    # Two Lakes that build one module at once can spoil each other's files.
    while wanted() and await run_sync(user_is_building, project.root):
        await anyio.sleep(4 * _POLL_SECONDS)
    result: T | None = None
    failure = None
    async with anyio.create_task_group() as group:

        async def watch() -> None:
            while wanted() and not await run_sync(user_is_building, project.root):
                await anyio.sleep(_POLL_SECONDS)
            group.cancel_scope.cancel()

        group.start_soon(watch)
        try:
            with warming_up(), yielding(group.cancel_scope):
                result = await build() if wanted() else None
        except LeanMcpError as error:
            failure = error
        group.cancel_scope.cancel()
    if failure:
        raise failure
    return result
