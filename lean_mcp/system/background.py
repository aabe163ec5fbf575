"""A task group for work that nobody waits on."""

import logging
from collections.abc import Callable, Coroutine
from typing import Any, Self

import anyio
from anyio.abc import TaskGroup

logger = logging.getLogger(__name__)


class Background(TaskGroup):
    """A task that fails is logged, and the others go on.

    An ordinary group would cancel them all, and so end the process that every agent shares.
    """

    def __init__(self) -> None:
        self._group = anyio.create_task_group()
        self.cancel_scope = self._group.cancel_scope

    async def __aenter__(self) -> Self:
        await self._group.__aenter__()
        return self

    async def __aexit__(self, *failure: Any) -> bool:
        return await self._group.__aexit__(*failure)

    def create_task(self, coro: Coroutine[Any, Any, Any], **options: Any) -> Any:
        """`start_soon` comes here too."""
        return self._group.create_task(_logged(coro), **options)

    async def start(self, func: Callable[..., Any], *args: Any, **options: Any) -> Any:
        raise NotImplementedError("Nobody waits on a background task: use start_soon.")


async def _logged(work: Coroutine[Any, Any, Any]) -> None:
    try:
        await work
    except Exception:
        logger.exception("A background task failed")
