"""Lean's language server for one file, over a `Child`'s pipes.

It talks to the server's file worker (`lean --worker`) itself. The watchdog in front of that would
read every `.ilean` file of the libraries, and put its workers beyond our limits in sessions of
their own. Every method raises `ChildDied` once the process has ended.
"""

import itertools
from pathlib import Path
from typing import Any

import orjson
from leanclient.aio import DocState

from lean_mcp.engine.operations.request import WorkerFailure
from lean_mcp.system.process import Child, ChildDied

Json = dict[str, Any]
"""A value of the Language Server Protocol."""

_LENGTH = b"Content-Length: "


class Connection:
    """One question at a time. What the server says meanwhile is taken in on the way."""

    def __init__(self, child: Child, file: Path) -> None:
        self.doc = DocState(str(file), file.as_uri(), "", version=0)
        self.references: Json = {}
        """Where the finished text defines and uses each name, as in an `.ilean` file."""
        self.closure: list[str] = []
        """The source of each module that it imports, directly or not."""
        self._child = child
        self._received = bytearray()
        self._numbers = itertools.count(1)

    async def show(self, text: str) -> None:
        """Has the server start on this text, keeping what it can of the last."""
        doc = self.doc
        if doc.version and text == doc.text:
            return
        doc.reset_after_reopen(text)
        self.references = {}
        if doc.version == 1:
            # The file worker does not answer this: that is the watchdog's job.
            await self._send(id=0, method="initialize", params={"capabilities": {}})
            opened = {**self._versioned(), "languageId": "lean4", "text": text}
            await self._send(method="textDocument/didOpen", params={"textDocument": opened})
        else:
            change = {"textDocument": self._versioned(), "contentChanges": [{"text": text}]}
            await self._send(method="textDocument/didChange", params=change)

    async def finish(self) -> None:
        """Returns when nothing in the text runs any more, and all its messages are in."""
        await self._request("textDocument/waitForDiagnostics", self._versioned())
        if self.doc.diagnostics_version != self.doc.version:
            raise WorkerFailure("Lean's language server sent no messages for this text.")

    async def ask(self, method: str, **params: object) -> Any:
        return await self._request(method, {"textDocument": self._versioned(), **params})

    def _versioned(self) -> Json:
        return {"uri": self.doc.uri, "version": self.doc.version}

    async def _request(self, method: str, params: Json) -> Any:
        number = next(self._numbers)
        await self._send(id=number, method=method, params=params)
        while True:
            message = await self._receive()
            if "method" not in message:
                if message.get("id") != number:
                    continue  # It answers a question that was given up.
                if error := message.get("error"):
                    raise WorkerFailure(f"Lean's language server failed: {error.get('message')}")
                return message.get("result")
            if "id" in message:  # The server only asks its client to refresh or register things.
                await self._send(id=message["id"], result=None)
            else:
                self._notified(message["method"], message.get("params") or {})

    async def _send(self, **message: object) -> None:
        body = orjson.dumps({"jsonrpc": "2.0", **message})
        await self._child.write(b"%b%d\r\n\r\n%b" % (_LENGTH, len(body), body))

    async def _receive(self) -> Json:
        """Cancelling it loses nothing."""
        received = self._received
        try:
            while (start := received.find(b"\r\n\r\n") + 4) < 4:
                received += await self._child.read()
            stop = start + int(received[:start].removeprefix(_LENGTH))
            while len(received) < stop:
                received += await self._child.read()
            message: Json = dict(orjson.loads(received[start:stop]))
        except (ValueError, TypeError):
            self._child.kill()
            raise ChildDied("wrote something that is not a reply", "") from None
        del received[:stop]
        return message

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
