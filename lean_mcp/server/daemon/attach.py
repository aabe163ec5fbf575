"""The client's end of a project's socket. It starts the background process if there is none.

The socket is bound here and handed to the new process, so nobody polls for it to come up. Nothing
heavy is imported: every agent and every hook pays for this module.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.root import find_root
from lean_mcp.server.daemon import address
from lean_mcp.server.daemon.messages import (
    PROGRESS,
    Command,
    Departure,
    HostStart,
    Mcp,
    Request,
    Retire,
    ServerStatus,
    Status,
    Stop,
)
from lean_mcp.server.reply import Reply, ReplyStatus
from lean_mcp.settings import Settings
from lean_mcp.system import posix
from lean_mcp.system.locks import locked_folder

Answer = TypeVar("Answer")

_START_SECONDS = 60
_ANSWER_SECONDS = 5
_ATTEMPTS = 3
_START_MODULE = "lean_mcp.server.daemon.start"


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._file = connection.makefile("rb")
        self.own: subprocess.Popen[bytes] | None = None
        """The process, if it serves only us."""

    def begin(self, request: Request, seconds: float) -> bool:
        """False if the process went away before it took us on. Raises `TimeoutError`."""
        self._socket.settimeout(seconds)
        with suppress(ConnectionError):
            if self._file.readline():
                return self.send(msgspec.json.encode(request) + b"\n")
        return False

    def wait_forever(self) -> None:
        self._socket.settimeout(None)

    def send(self, line: bytes) -> bool:
        with suppress(OSError):
            self._socket.sendall(line)
            return True
        return False

    def lines(self) -> Iterator[bytes]:
        """Whole lines, until the connection ends. Progress goes to stderr."""
        with suppress(ConnectionError):
            while (line := self._file.readline()).endswith(b"\n"):
                if line.startswith(PROGRESS):
                    with suppress(OSError):
                        os.write(2, b"lean-mcp: " + line[1:])
                else:
                    yield line

    def hang_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._file.close()
        self._socket.close()
        if self.own:
            with suppress(subprocess.TimeoutExpired):
                self.own.wait(_ANSWER_SECONDS)


def attach(settings: Settings, request: Request) -> Link:
    root = find_root(settings)
    # Where the process runs must not decide its project.
    settings = settings.model_copy(update={"project": root})
    path = (address.shared if settings.share else address.private)(settings, root)
    for _ in range(_ATTEMPTS):
        try:
            link = _connect_or_start(settings, root, path, request)
            if link.begin(request, _START_SECONDS):
                link.wait_forever()
                return link
        except TimeoutError:
            raise LeanMcpError("The background process hangs. Run `lean-mcp stop`.") from None
        except OSError as error:
            raise LeanMcpError(f"Cannot reach the background process at {path}: {error}") from error
        link.close()
    log = path.with_suffix(".log")
    said = log.read_text(errors="replace")[-2000:] if log.exists() else ""
    raise LeanMcpError(f"The background process does not start.\n{said}".strip())


def _connect_or_start(settings: Settings, root: Path, path: Path, request: Request) -> Link:
    with locked_folder(path.parent):
        if connection := address.connect(path):
            return Link(connection)
        listener = address.listen(path)
    with listener, path.with_suffix(".log").open("wb") as log:
        connection = address.connect(path)
        assert connection is not None
        link = Link(connection)
        # The same code serves, whether it is installed or run from a checkout.
        home = str(Path(__file__).parents[3])
        start = f"import sys; sys.path.insert(0, {home!r}); from {_START_MODULE} import main"
        process = posix.start_group(
            [sys.executable, "-P", "-c", f"{start}; main()", "lean-mcp-daemon", str(root)],
            Path("/"),
            os.environ,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            keep=[listener.fileno()],
        )
        values = settings.model_dump(mode="json", exclude={"token", "tokens"})
        launch = HostStart(values, listener.fileno(), settings.share, isinstance(request, Mcp))
    assert process.stdin is not None
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(msgspec.json.encode(launch))
    if settings.share:
        process.wait()  # It forks at once, and the copy stays.
        for other in address.all_of(settings, root):
            if other != path:
                dismiss(other, Retire())
    else:
        link.own = process
    return link


def status_of(path: Path) -> ServerStatus | Literal["silent"] | None:
    """None if no process listens there."""
    return _ask(path, Status(), ServerStatus)


def dismiss(path: Path, request: Retire | Stop) -> bool:
    """Whether a process listens there, and has agreed to exit."""
    answer = _ask(path, request, Departure)
    return isinstance(answer, Departure) and answer.leaves


def _ask(path: Path, request: Request, answer: type[Answer]) -> Answer | Literal["silent"] | None:
    with locked_folder(path.parent):
        if (connection := address.connect(path)) is None:
            for suffix in (".sock", ".log"):
                path.with_suffix(suffix).unlink(missing_ok=True)
            return None
    link = Link(connection)
    try:
        line = link.begin(request, _ANSWER_SECONDS) and next(link.lines(), None)
        return msgspec.json.decode(line, type=answer) if line else None
    except (TimeoutError, msgspec.DecodeError):
        return "silent"
    finally:
        link.close()


def send_command(settings: Settings, command: Command) -> Reply:
    try:
        msgspec.json.encode(command)
    except UnicodeEncodeError:
        raise LeanMcpError("An argument is not valid Unicode.") from None
    link = attach(settings, command)
    try:
        line = next(link.lines(), None)
    finally:
        link.close()
    if line is None:
        raise LeanMcpError("The background process ended before it answered. Run this again.")
    return msgspec.json.decode(line, type=Reply)


def run_command(settings: Settings, command: Command, codes: Mapping[ReplyStatus, int]) -> int:
    """Prints the reply, and gives the exit code for its status. Any other status is an error."""
    reply = send_command(settings, command)
    if reply.status not in codes:
        raise LeanMcpError(reply.text)
    print(reply.text)
    return codes[reply.status]
