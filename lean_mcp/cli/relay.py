"""The stdio server: it passes MCP between its client and the project's background process.

If that process ends, each request in flight gets an error, and the next one starts another process
and repeats the client's handshake to it. The client's session goes on.
"""

import sys
import threading
import time
from contextlib import suppress
from typing import Any

import orjson

from lean_mcp.cli.attach import Link, attach
from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings

_LOST = (
    "The lean-mcp background process ended during this call, so nothing was checked. Call again, "
    "and a new one starts. An edit may already be in the file."
)
_PARTING_SECONDS = 1
_INTERNAL_ERROR = -32603
_INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n'


def _fields(line: bytes) -> dict[str, Any]:
    """Empty for a line that is no message. The background process answers that."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(message := orjson.loads(line), dict):
            return message
    return {}


def _identifier(value: object) -> str | int | None:
    return value if isinstance(value, str | int) else None


class Relay:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._link: Link | None = None
        self._reader: threading.Thread | None = None
        self._pending: dict[str | int | None, str] = {}
        """The method of each unanswered request."""
        self._handshake: bytes | None = None
        self._sending = threading.Lock()
        self._printing = threading.Lock()

    def run(self) -> None:
        """Until the client closes stdin."""
        with suppress(LeanMcpError):  # The first request reports it.
            self._connect()
        # A request at this size is refused anyway, so it is not held in memory.
        limit = self._settings.max_request_bytes
        while line := sys.stdin.buffer.readline(limit):
            if line.endswith(b"\n") or len(line) < limit:
                self._forward(line if line.endswith(b"\n") else line + b"\n")
            else:
                self._refuse_long(line)
        # A script may pipe in its requests and close at once.
        deadline = time.monotonic() + _PARTING_SECONDS
        while self._pending and time.monotonic() < deadline:
            time.sleep(0.01)
        self._pending.clear()
        if (link := self._link) and self._reader:
            link.hang_up()
            self._reader.join()

    def _forward(self, line: bytes) -> None:
        message = _fields(line)
        method, number = message.get("method"), _identifier(message.get("id"))
        if method == "notifications/cancelled" and isinstance(message.get("params"), dict):
            self._pending.pop(_identifier(message["params"].get("requestId")), None)
        if number is None or not isinstance(method, str):
            with self._sending:
                if self._link:
                    self._link.send(line)
            return
        try:
            # The second try is for a process that had died unnoticed.
            if not (self._request(number, method, line) or self._request(number, method, line)):
                raise LeanMcpError(_LOST)
        except LeanMcpError as error:
            self._fail(number, method, str(error))
        if method == "initialize":
            self._handshake = line

    def _request(self, number: str | int, method: str, line: bytes) -> bool:
        with self._sending:
            link = self._link or self._connect()
            self._pending[number] = method
            if link.send(line):
                return True
            self._pending.pop(number, None)
        assert self._reader is not None
        self._reader.join()
        return False

    def _connect(self) -> Link:
        link = attach(self._settings, {"want": "mcp"})
        if self._handshake:
            link.send(self._handshake)
            next(link.lines(), None)
            link.send(_INITIALIZED)
        self._link = link
        self._reader = threading.Thread(target=self._read, args=[link], daemon=True)
        self._reader.start()
        return link

    def _read(self, link: Link) -> None:
        for line in link.lines():
            if "method" not in (message := _fields(line)):
                self._pending.pop(_identifier(message.get("id")), None)
            self._print(line)
        with self._sending:
            self._link = None
            lost, self._pending = self._pending, {}
            link.close()
        for number, method in lost.items():
            self._fail(number, method, _LOST)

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
        self._fail(number, str(head.get("method")), f"{why} (the max_file_mb setting).")

    def _fail(self, number: str | int | None, method: str, why: str) -> None:
        reply: dict[str, Any] = {"error": {"code": _INTERNAL_ERROR, "message": why}}
        if method == "tools/call" and number is not None:
            content = [{"type": "text", "text": why}]
            reply = {"result": {"content": content, "isError": True, "resultType": "complete"}}
        self._print(orjson.dumps({"jsonrpc": "2.0", "id": number, **reply}) + b"\n")

    def _print(self, line: bytes) -> None:
        with self._printing, suppress(OSError):  # A client that has left closes stdin too.
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
