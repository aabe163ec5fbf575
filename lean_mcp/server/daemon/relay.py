"""The stdio server: it passes MCP between its client and each project's background process.

If such a process ends, each request in flight gets an error, and the next one starts another
process and repeats the client's handshake to it. The client's session goes on.
"""

import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from lean_mcp.errors import LeanMcpError
from lean_mcp.server.daemon.attach import Link, attach
from lean_mcp.server.daemon.messages import Mcp
from lean_mcp.server.daemon.router import Router
from lean_mcp.settings import Settings

_LOST = (
    "The lean-mcp background process ended during this call, so nothing was checked. Call again, "
    "and a new one starts. An edit may already be in the file."
)
_PARTING_SECONDS = 1
_INTERNAL_ERROR = -32603
_INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n'

_printing = threading.Lock()


def _fields(line: bytes) -> dict[str, Any]:
    """Empty for a line that is no message. The background process answers that."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        if isinstance(message := msgspec.json.decode(line), dict):
            return message
    return {}


def _identifier(value: object) -> str | int | None:
    return value if isinstance(value, str | int) else None


def _print(line: bytes) -> None:
    with _printing, suppress(OSError):  # A client that has left closes stdin too.
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def _fail(number: str | int | None, method: str, why: str) -> None:
    reply: dict[str, Any] = {"error": {"code": _INTERNAL_ERROR, "message": why}}
    if method == "tools/call" and number is not None:
        content = [{"type": "text", "text": why}]
        reply = {"result": {"content": content, "isError": True, "resultType": "complete"}}
    _print(msgspec.json.encode({"jsonrpc": "2.0", "id": number, **reply}) + b"\n")


class _Channel:
    """The session with one project's background process."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._link: Link | None = None
        self._reader: threading.Thread | None = None
        self.pending: dict[str | int | None, str] = {}
        """The method of each unanswered request."""
        self._sending = threading.Lock()

    def notify(self, line: bytes) -> None:
        with self._sending:
            if self._link:
                self._link.send(line)

    def request(self, number: str | int, method: str, line: bytes, handshake: bytes | None) -> bool:
        """False if the process had died unnoticed."""
        with self._sending:
            link = self._link or self.connect(handshake)
            self.pending[number] = method
            if link.send(line):
                return True
            self.pending.pop(number, None)
        assert self._reader is not None
        self._reader.join()
        return False

    def connect(self, handshake: bytes | None) -> Link:
        link = attach(self._settings, Mcp())
        if handshake:
            link.send(handshake)
            next(link.lines(), None)
            link.send(_INITIALIZED)
        self._link = link
        self._reader = threading.Thread(target=self._read, args=[link], daemon=True)
        self._reader.start()
        return link

    def _read(self, link: Link) -> None:
        for line in link.lines():
            if "method" not in (message := _fields(line)):
                self.pending.pop(_identifier(message.get("id")), None)
            _print(line)
        with self._sending:
            self._link = None
            lost, self.pending = self.pending, {}
            link.close()
        for number, method in lost.items():
            _fail(number, method, _LOST)

    def close(self) -> None:
        self.pending.clear()
        if (link := self._link) and self._reader:
            link.hang_up()
            self._reader.join()


class Relay:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._router = Router(settings)
        self._channels: dict[Path, _Channel] = {}
        self._handshake: bytes | None = None

    def run(self) -> None:
        """Until the client closes stdin."""
        with suppress(LeanMcpError):  # The first request reports it.
            self._channel(self._router.first).connect(None)
        # A request at this size is refused anyway, so it is not held in memory.
        limit = self._settings.max_request_bytes
        while line := sys.stdin.buffer.readline(limit):
            if line.endswith(b"\n") or len(line) < limit:
                self._forward(line if line.endswith(b"\n") else line + b"\n")
            else:
                self._refuse_long(line)
        # A script may pipe in its requests and close at once.
        deadline = time.monotonic() + _PARTING_SECONDS
        while any(c.pending for c in self._channels.values()) and time.monotonic() < deadline:
            time.sleep(0.01)
        for channel in self._channels.values():
            channel.close()

    def _channel(self, root: Path) -> _Channel:
        if root not in self._channels:
            settings = self._settings.model_copy(update={"project": root})
            self._channels[root] = _Channel(settings)
        return self._channels[root]

    def _forward(self, line: bytes) -> None:
        message = _fields(line)
        method, number = message.get("method"), _identifier(message.get("id"))
        params = message["params"] if isinstance(message.get("params"), dict) else {}
        if number is None or not isinstance(method, str):
            channel = self._channel(self._router.first)
            if method == "notifications/cancelled":
                cancelled = _identifier(params.get("requestId"))
                channel = next(
                    (c for c in self._channels.values() if cancelled in c.pending), channel
                )
                channel.pending.pop(cancelled, None)
            channel.notify(line)
            return
        try:
            root = self._router.first
            if isinstance(arguments := params.get("arguments"), dict):
                root, routed = self._router.route(params.get("name"), arguments)
                if routed is not arguments:
                    params["arguments"] = routed
                    line = msgspec.json.encode(message) + b"\n"
            send = partial(self._channel(root).request, number, method, line, self._handshake)
            if not (send() or send()):
                raise LeanMcpError(_LOST)
        except LeanMcpError as error:
            _fail(number, method, str(error))
        if method == "initialize":
            self._handshake = line

    def _refuse_long(self, start: bytes) -> None:
        """Answers a request that is too long to pass on, if its id is in its first or last part."""
        from pydantic_core import from_json

        end = chunk = start
        while chunk and not chunk.endswith(b"\n"):
            chunk = sys.stdin.buffer.readline(1 << 20)
            end = end[-200:] + chunk
        head: dict[str, Any] = {}
        with suppress(ValueError, TypeError):
            head = dict(from_json(start[:4096].decode(errors="ignore"), allow_partial=True))
        tail = _fields(b'{"id"' + end[-200:].rpartition(b'"id"')[2])
        why = f"The request is too large: a text may have {self._settings.max_file_mb} MB"
        number = _identifier(head.get("id", tail.get("id")))
        _fail(number, str(head.get("method")), f"{why} (the max_file_mb setting).")
