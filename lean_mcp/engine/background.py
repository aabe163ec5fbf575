"""The one way to start work that nobody waits on."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Self, TypeVarTuple

import anyio
from anyio.abc import TaskGroup

from lean_mcp.engine.activity import ACTIVITY, Activity
from lean_mcp.errors import LeanMcpError

Arguments = TypeVarTuple("Arguments")

logger = logging.getLogger(__name__)


async def together(*calls: Callable[[], Awaitable[None]]) -> None:
    """Runs them at once. The first error cancels the others, and comes out as it is."""
    failures: list[Exception] = []

    async def run(call: Callable[[], Awaitable[None]]) -> None:
        try:
            await call()
        except Exception as error:  # noqa: BLE001 - raised below, outside an exception group
            failures.append(error)
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        for call in calls:
            group.start_soon(run, call)
    if failures:
        raise failures[0]


class Background:
    """Tasks that outlive the call that starts them. One that fails ends no other.

    An ordinary task group would cancel them all, and so end the process that every agent shares.
    """

    def __init__(self, group: TaskGroup) -> None:
        """Use `open`."""
        self._group = group
        self._closers = AsyncExitStack()

    @classmethod
    @asynccontextmanager
    async def open(cls) -> AsyncIterator[Self]:
        """The end of the block cancels the tasks. An error of the block comes out as it is."""
        failure = None
        async with anyio.create_task_group() as group:
            tasks = cls(group)
            try:
                yield tasks
            except Exception as error:  # noqa: BLE001 - raised below, outside an exception group
                failure = error
            finally:
                group.cancel_scope.cancel()
                with anyio.CancelScope(shield=True):
                    await tasks._closers.aclose()
        if failure is not None:
            raise failure

    def start(
        self, work: Callable[[*Arguments], Awaitable[object]], *arguments: *Arguments
    ) -> None:
        """A `LeanMcpError` is dropped, since the next call that needs the work reports it."""

        async def guarded() -> None:
            ACTIVITY.set(Activity())  # What it reads is no input of the call that started it.
            try:
                await work(*arguments)
            except LeanMcpError as error:
                logger.debug("A background task gave up: %s", error)
            except Exception:
                logger.exception("A background task failed")

        self._group.start_soon(guarded)

    def on_close(self, close: Callable[[], Awaitable[None]]) -> None:
        """Runs `close` at the end of the block, once the tasks are cancelled."""
        self._closers.push_async_callback(close)
