"""An agent's process, spoken to in lines. It and all that it started end when we do."""

import os
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any

import orjson

from lean_mcp.system import posix
from lean_mcp.system.process import pipe
from lean_mcp.system.supervisor import Launch, ProcessGroup

Json = dict[str, Any]

_TAIL_BYTES = 1500
_LONGEST_LINE = 64 << 20
_LOOPBACK = "127.0.0.1"


class Program:
    def __init__(self, job: ProcessGroup, stdin: int, stdout: int, stderr: IO[bytes]) -> None:
        self.job = job
        self._stdin, self._stdout, self._stderr = stdin, stdout, stderr
        self._buffer = bytearray()

    async def send(self, message: Json) -> None:
        with suppress(BrokenPipeError):  # Its end is seen by the reader.
            await posix.write(self._stdin, orjson.dumps(message) + b"\n")

    async def line(self) -> bytes:
        """With its newline; empty at the end of the output. Cancelling loses nothing."""
        end = self._buffer.find(b"\n") + 1
        while not end and len(self._buffer) < _LONGEST_LINE:
            if not (chunk := await posix.read(self._stdout)):
                break
            self._buffer += chunk
            end = self._buffer.find(b"\n", -len(chunk)) + 1
        line = bytes(self._buffer[: end or None])
        del self._buffer[: len(line)]
        return line

    async def message(self) -> Json | None:
        """The next line that is a JSON object."""
        while line := await self.line():
            if message := as_object(line):
                return message
        return None

    async def exit_report(self) -> str:
        """How it ended, with the end of its stderr."""
        await self.job.wait()
        self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - _TAIL_BYTES))
        said = self._stderr.read().decode(errors="replace").strip()
        return f"It {self.job.fate()}. {said}".strip()


def as_object(line: bytes) -> Json:
    with suppress(orjson.JSONDecodeError):
        if isinstance(value := orjson.loads(line), dict):
            return value
    return {}


@asynccontextmanager
async def started(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    cache_dir: Path,
    stdin: bytes | None = None,
) -> AsyncIterator[Program]:
    """It gets our environment but for our settings, which may hold tokens and answers."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("LEAN_MCP_")}
    direct = ",".join(filter(None, [os.getenv("no_proxy") or os.getenv("NO_PROXY"), _LOOPBACK]))
    env = {**inherited, "NO_PROXY": direct, "no_proxy": direct, **env}
    with ExitStack() as ours:
        with ExitStack() as theirs:
            their_input, requests = pipe(theirs, ours)
            output, their_output = pipe(ours, theirs)
            errors = ours.enter_context(tempfile.TemporaryFile())
            if stdin is not None:
                given = theirs.enter_context(tempfile.TemporaryFile())
                given.write(stdin)
                given.seek(0)
                their_input = given.fileno()
            launch = Launch(command, cwd, env, cache_dir)
            job = ProcessGroup(
                launch, stdin=their_input, stdout=their_output, stderr=errors.fileno()
            )
        posix.never_block(requests)
        try:
            yield Program(job, requests, output, errors)
        finally:
            await job.aclose()
