"""One file in Lean's language server, over `leanclient`, in a process that our supervisor starts.

It talks to the server's file worker (`lean --worker`) itself. The watchdog in front of that would
read every `.ilean` file of the libraries, and put its workers beyond our limits in sessions of
their own. Every method raises `LeanClientError` once the process has ended.
"""

import asyncio
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson
from leanclient.aio import DocState, LeanTransportError
from leanclient.aio.transport import LspTransport

from lean_mcp.engine.worker import Json
from lean_mcp.system.process import Child, ChildDied


class _Transport(LspTransport):
    """`leanclient` would start the process itself, outside the sandbox."""

    def __init__(self, child: Child, on_notification: Callable[[str, Json], None]) -> None:
        super().__init__([], "", on_notification, default_timeout=math.inf)
        self.death: ChildDied | None = None
        self.stdout = asyncio.StreamReader()
        self._child = child
        self._proc = self  # type: ignore[assignment]  # Only its `stdout` is used.
        self._reading = [asyncio.create_task(work) for work in (self._read_loop(), self._pump())]

    @property
    def alive(self) -> bool:
        return not self._closed.is_set()

    async def begin(self) -> None:
        """The file worker does not answer this: that is the watchdog's job."""
        await self._write(
            {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"capabilities": {}}}
        )

    async def _pump(self) -> None:
        try:
            while self.alive:
                self.stdout.feed_data(await self._child.read())
        except ChildDied as death:
            self.death = death
        self.stdout.feed_eof()

    async def _write(self, payload: Json) -> None:
        body = orjson.dumps(payload)
        try:
            async with self._write_lock:
                if self.alive:
                    return await self._child.write(
                        b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
                    )
        except ChildDied as death:
            self.death = self.death or death
        raise LeanTransportError("The language server has ended")


class Connection:
    def __init__(self, child: Child, file: Path) -> None:
        self.doc = DocState(str(file), file.as_uri(), "", version=0)
        self.references: Json = {}
        """Where the finished text defines and uses each name, as in an `.ilean` file."""
        self.closure: list[str] = []
        """The source of each module that it imports, directly or not."""
        self._transport = _Transport(child, self._notified)

    @property
    def death(self) -> ChildDied | None:
        return self._transport.death

    async def show(self, text: str) -> None:
        """Has the server start on this text, keeping what it can of the last."""
        doc = self.doc
        if doc.version and text == doc.text:
            return
        doc.reset_after_reopen(text)
        self.references = {}
        if doc.version == 1:
            await self._transport.begin()
            opened = {**self._versioned(), "languageId": "lean4", "text": text}
            await self._transport.notify("textDocument/didOpen", {"textDocument": opened})
        else:
            change = {"textDocument": self._versioned(), "contentChanges": [{"text": text}]}
            await self._transport.notify("textDocument/didChange", change)

    async def finish(self) -> None:
        """Returns when nothing in the text runs any more, and all its messages are in."""
        await self._transport.request("textDocument/waitForDiagnostics", self._versioned())
        if self.doc.diagnostics_version != self.doc.version:
            raise LeanTransportError("The language server sent no messages for this text")

    async def ask(self, method: str, **params: object) -> Any:
        return await self._transport.request(method, {"textDocument": self._versioned(), **params})

    def _versioned(self) -> Json:
        return {"uri": self.doc.uri, "version": self.doc.version}

    def _notified(self, method: str, params: Json) -> None:
        if method == "$/lean/importClosure":
            self.closure = params["importClosure"]
        elif params.get("textDocument", params).get("version") != self.doc.version:
            return
        elif method == "textDocument/publishDiagnostics":
            self.doc.on_publish_diagnostics(params)
        elif method == "$/lean/fileProgress":
            self.doc.on_file_progress(params)
        elif method == "$/lean/ileanInfoFinal":
            self.references = params["references"]
