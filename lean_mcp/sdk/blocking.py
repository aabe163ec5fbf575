"""The Python API without `async`: `AsyncLean`, on an event loop in a thread of its own."""

import atexit
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from anyio.from_thread import start_blocking_portal

from lean_mcp.errors import LeanMcpError
from lean_mcp.sdk.asynchronous import AsyncLean, StrPath
from lean_mcp.sets import BadRow, Task

P = ParamSpec("P")
T = TypeVar("T")

_shared: dict[str, "Lean"] = {}
_sharing = threading.Lock()


def _blocking(
    method: Callable[Concatenate[AsyncLean, P], Awaitable[T]],
) -> Callable[Concatenate["Lean", P], T]:
    @functools.wraps(method)
    def call(self: "Lean", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.run(lambda lean: method(lean, *args, **kwargs))

    return call


class Lean:
    """`with Lean(project) as lean`, or call `close`. Any number of threads may share one."""

    def __init__(self, project: StrPath | None = None, **settings: Any) -> None:
        """Keywords are settings. Sets Lean up if that is needed."""
        self._lean = AsyncLean(project, **settings)
        self._owner: int | None = os.getpid()
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(self._portal.wrap_async_context_manager(self._lean))
            self._stack = stack.pop_all()
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def closed(self) -> bool:
        """So it is after a fork too: its thread stays with the parent."""
        return self._owner != os.getpid()

    def close(self) -> None:
        """Ends its Lean processes."""
        if not self.closed:
            self._owner = None
            atexit.unregister(self.close)
            self._stack.close()

    def run(self, work: Callable[[AsyncLean], Awaitable[T]]) -> T:
        """Runs async code on the same pool. Ctrl-C stops it."""
        if self.closed:
            raise LeanMcpError("This Lean is closed, or was opened before a fork. Open another.")
        future = self._portal.start_task_soon(work, self._lean)
        try:
            return future.result()
        finally:
            future.cancel()

    check = _blocking(AsyncLean.check)
    check_file = _blocking(AsyncLean.check_file)
    check_project = _blocking(AsyncLean.check_project)
    edit_file = _blocking(AsyncLean.edit_file)
    edit_files = _blocking(AsyncLean.edit_files)
    fix_file = _blocking(AsyncLean.fix_file)
    fix_project = _blocking(AsyncLean.fix_project)
    rename = _blocking(AsyncLean.rename)
    move = _blocking(AsyncLean.move)
    undo = _blocking(AsyncLean.undo)
    audit = _blocking(AsyncLean.audit)
    open_folder = _blocking(AsyncLean.open_folder)
    submit_folder = _blocking(AsyncLean.submit_folder)
    try_tactics = _blocking(AsyncLean.try_tactics)
    search = _blocking(AsyncLean.search)
    lookup = _blocking(AsyncLean.lookup)
    context = _blocking(AsyncLean.context)
    judge = _blocking(AsyncLean.judge)
    judge_all = _blocking(AsyncLean.judge_all)
    trace = _blocking(AsyncLean.trace)

    def read(self, path: StrPath) -> Iterator[Task | BadRow]:
        """Streams a problem set."""
        rows = self._lean.read(path)
        while (row := self.run(lambda _: anext(rows, None))) is not None:
            yield row


def shared(project: StrPath | None, **settings: Any) -> Lean:
    """This process's one pool for these arguments, open until it exits. It gives no hints."""
    key = repr((project and os.path.realpath(project), sorted(settings.items())))
    with _sharing:
        if key not in _shared or _shared[key].closed:
            _shared[key] = Lean(project, **{"hint_wait": 0} | settings)
        return _shared[key]
