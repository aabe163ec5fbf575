"""Two ways to use a program: talk to it line by line (`Child`), or run it to its end (`run`)."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import anyio

from lean_mcp.errors import LeanMcpError
from lean_mcp.system import posix
from lean_mcp.system.sandbox import ViewGuard
from lean_mcp.system.supervisor import Launch, ProcessGroup

_RETRIES = 3
_MANY_GRANTS = 1000
_GUARD_SECONDS = 0.05
_TAIL_BYTES = 4096
_LOG_BYTES = 16 << 20
_MAX_LINE_BYTES = 256 << 20
_OVERFLOW_WORDS = (b"Stack overflow detected", b"deep recursion was detected")


class ChildDied(LeanMcpError):
    """`reason` finishes a sentence that starts with the program's name."""

    def __init__(
        self, reason: str, output: str, *, from_outside: bool = False, code: int | None = None
    ) -> None:
        super().__init__(f"{reason}\n{output}".rstrip())
        self.from_outside = from_outside
        """The user or the system killed it, so the same work may succeed in a new process."""
        self.reason = reason
        self.output = output
        self.code = code


def pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    """A pipe whose ends are closed with the given stacks."""
    read_end, write_end = os.pipe()
    reader.callback(os.close, read_end)
    writer.callback(os.close, write_end)
    return read_end, write_end


class _Output(threading.Thread):
    """Reads what a program prints, so that it never blocks, and keeps the end."""

    def __init__(self, fd: int, owner: ExitStack) -> None:
        super().__init__(daemon=True)
        self._fd, self._owner = fd, owner
        self.tail = b""
        self.overflowed = False

    def run(self) -> None:
        with self._owner:
            while chunk := os.read(self._fd, 1 << 16):
                text = self.tail + chunk
                # A long list of frames may follow, so the words are looked for as they pass.
                self.overflowed |= any(words in text for words in _OVERFLOW_WORDS)
                self.tail = text[-_TAIL_BYTES:]


class Child:
    """A program that is given two more arguments: the paths of its request and reply pipes.

    Its stdout and stderr are apart from those pipes, so printing cannot disturb a reply. One task
    at a time may send, and one may receive. A cancelled `receive` loses nothing; a cancelled
    `send` kills the program, which may hold half a line.

    With `stdio`, the two pipes are its stdin and stdout instead.
    """

    def __init__(self, launch: Launch, *, stdio: bool = False) -> None:
        with ExitStack() as theirs, ExitStack() as ours, ExitStack() as drain:
            their_requests, self._requests = pipe(theirs, ours)
            self._replies, their_replies = pipe(ours, theirs)
            output, their_output = pipe(drain, theirs)
            if stdio:
                self._job = ProcessGroup(
                    launch, stdin=their_requests, stdout=their_replies, stderr=their_output
                )
            else:
                keep = (their_requests, their_replies)
                command = [*launch.command, *map(posix.inherited_path, keep)]
                launch = replace(launch, command=command)
                self._job = ProcessGroup(
                    launch, stdout=their_output, stderr=their_output, pipes=keep
                )
            self._close_pipes = weakref.finalize(self, ours.pop_all().close)
            self._output = _Output(output, drain.pop_all())
        self._output.start()
        posix.never_block(self._requests)
        self._buffer = bytearray()
        self.pid = self._job.pid
        self.scratch = self._job.scratch

    @property
    def alive(self) -> bool:
        return self._job.alive

    @property
    def outdated(self) -> bool:
        """A new process could read other files than this one."""
        return self._job.guard is not None and self._job.guard.outdated()

    @property
    def killed_from_outside(self) -> bool:
        return self._job.killed_from_outside

    def memory(self) -> int:
        """Private bytes, with those of the programs that it started."""
        return posix.private_memory(self.pid) + self._job.descendants_memory if self.alive else 0

    async def send(self, line: bytes) -> None:
        """Send one line. The newline is added if it is missing."""
        await self.write(line if line.endswith(b"\n") else line + b"\n")

    async def write(self, data: bytes) -> None:
        if self._job.guard and self._job.guard.misses_input(data):
            self._job.kill_for_retry()
            raise await self._died()
        if not self._close_pipes.alive:
            raise await self._died()
        try:
            await posix.write(self._requests, data)
        except (BrokenPipeError, anyio.ClosedResourceError):
            raise await self._died() from None
        except anyio.get_cancelled_exc_class():
            self.kill()
            raise

    async def receive(self, max_bytes: int = _MAX_LINE_BYTES) -> bytes:
        """The next line, without its newline."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched, max_bytes + 1)) < 0:
            searched = len(self._buffer)
            if searched > max_bytes:
                self.kill()
                self._buffer.clear()
                raise await self._died(f"sent a reply of more than {max_bytes} bytes")
            self._buffer += await self.read()
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line

    async def read(self) -> bytes:
        """The next bytes, for a protocol that has no lines."""
        try:
            chunk = await posix.read(self._replies) if self._close_pipes.alive else b""
        except anyio.ClosedResourceError:
            chunk = b""
        guard = self._job.guard
        if guard and (guard.exposed() or guard.missed_input(self._buffer[-16:] + chunk)):
            self._job.kill_for_retry()
            chunk = b""
        if not chunk:
            raise await self._died()
        return chunk

    def kill(self) -> None:
        self._job.kill()

    def kill_for_retry(self) -> None:
        """As if from outside, also if it has ended, so that its work is done again elsewhere."""
        self._job.kill_for_retry()

    async def aclose(self) -> None:
        await self._job.aclose()
        if self._close_pipes.alive:
            anyio.notify_closing(self._requests)
            anyio.notify_closing(self._replies)
            self._close_pipes()

    async def _died(self, reason: str | None = None) -> ChildDied:
        # Its pipes close a moment before it exits, and its own exit code says more than our kill.
        code = 0
        with anyio.move_on_after(0.5):
            code = await self._job.wait()
        await self._job.aclose()
        await anyio.to_thread.run_sync(self._output.join, 0.5)
        # Lean aborts with the same signal for other causes, and only its last words tell which.
        if reason is None and code < 0 and self._output.overflowed and not self._job.out_of_memory:
            return ChildDied("overflowed its stack", "")
        output = self._output.tail.decode(errors="replace").strip()
        if self._job.guard and self._job.guard.exposed():
            output = ""
        return ChildDied(
            reason or self._job.fate(), output, from_outside=self.killed_from_outside, code=code
        )


@dataclass(frozen=True)
class Finished:
    code: int
    fate: str
    stdout: str
    stderr: str

    @property
    def log(self) -> str:
        """The end of what it printed, for an error message."""
        return (self.stdout + self.stderr).strip()[-_TAIL_BYTES:]


async def run(
    launch: Launch, *, stdin: bytes = b"", on_line: Callable[[str], None] | None = None
) -> Finished:
    """Run to the end, passing each line of output to `on_line`. Cancelling kills the program.

    It starts again if a secret has become readable to it, or if it may have failed for want of a
    file that was saved after it started.
    """
    retries = _RETRIES
    while True:
        finished, guard = await _run_once(launch, stdin, on_line)
        if guard and guard.exposed():
            continue
        if not (retries and finished.code and guard and guard.missing()):
            return finished
        retries -= 1


async def _start(launch: Launch, stdin: IO[bytes], stdout: int, stderr: int) -> ProcessGroup:
    """In a thread, if the sandbox has to grant so many files that other calls would wait."""
    guard = launch.new_guard()
    start = partial(ProcessGroup, launch, guard=guard, stdin=stdin, stdout=stdout, stderr=stderr)
    views = guard.views if guard and launch.sandbox and not launch.sandbox.hides else ()
    if sum(len(view.shown) for view in views) < _MANY_GRANTS:
        return start()
    with ThreadPoolExecutor(1) as thread:
        starting = thread.submit(start)
        try:
            await anyio.to_thread.run_sync(starting.exception)
        except BaseException:  # Cancelled, but the thread still uses the caller's descriptors.
            if not starting.exception():
                starting.result().kill()
            raise
    return starting.result()


async def _run_once(
    launch: Launch, stdin: bytes, on_line: Callable[[str], None] | None
) -> tuple[Finished, ViewGuard | None]:
    async def kill_if_exposed(guard: ViewGuard) -> None:
        while not guard.exposed():
            await anyio.sleep(_GUARD_SECONDS)
        job.kill_for_retry()

    async def collect(fd: int, into: bytearray, limit: int) -> None:
        rest = b""
        while chunk := await posix.read(fd):
            into += chunk[: limit - len(into)]
            if on_line is not None:
                *lines, rest = (rest[:_TAIL_BYTES] + chunk).split(b"\n")
                for line in lines:
                    on_line(line.decode(errors="replace"))

    out, err = bytearray(), bytearray()
    with ExitStack() as ours:
        with ExitStack() as theirs, tempfile.TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            stdout, their_stdout = pipe(ours, theirs)
            stderr, their_stderr = pipe(ours, theirs)
            job = await _start(launch, given, their_stdout, their_stderr)
        try:
            async with anyio.create_task_group() as guards:
                if job.guard:
                    guards.start_soon(kill_if_exposed, job.guard)
                async with anyio.create_task_group() as group:
                    group.start_soon(collect, stdout, out, _MAX_LINE_BYTES)
                    group.start_soon(collect, stderr, err, _LOG_BYTES)
                code = await job.wait()
                guards.cancel_scope.cancel()
        finally:
            await job.aclose()
    printed = (out.decode(errors="replace"), err.decode(errors="replace"))
    return Finished(code, job.fate(), *printed), job.guard
