"""Calls tools as an agent does, and holds every reply to the rules that all replies share."""

import itertools
import os
import re
from textwrap import dedent

import anyio

from lean_mcp.project.toolchain import DEFAULT_VERSION
from lean_mcp.server.reply import STATUS_KEY

VERSION = os.environ.get("TEST_LEAN_VERSION") or DEFAULT_VERSION
PIN = f"leanprover/lean4:v{VERSION}"
LAKEFILE = 'name = "lib"\ndefaultTargets = ["Lib"]\n\n[[lean_lib]]\nname = "Lib"\n'
SMALL = "prelude\nimport Init.Data.Nat.Basic\n"
"""A header that loads in a fifth of the time of `Init`, with the basic tactics and `Nat`."""

_numbers = itertools.count()


def make_project(root, lakefile=LAKEFILE):
    (root / "Lib").mkdir(parents=True)
    (root / "lakefile.toml").write_text(lakefile)
    (root / "lean-toolchain").write_text(f"{PIN}\n")
    (root / "Lib.lean").write_text("")
    return root


def states(reply):
    return re.findall(r"\[(s\d+)\]", reply)


class Agent:
    def __init__(self, client, root):
        self.client = client
        self.root = root

    def write(self, text, path=None):
        """Writes a file, dedented and without a first empty line, and gives its path."""
        path = path or f"Lib/File{next(_numbers)}.lean"
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        data = text if isinstance(text, bytes) else dedent(text).removeprefix("\n").encode()
        (self.root / path).write_bytes(data)
        return path

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    async def result(self, tool, **arguments):
        """The last reply and whether it is an error. On RUNNING it calls again, as it is told."""
        while (result := await self.once(tool, **arguments))[0].startswith("RUNNING"):
            await anyio.sleep(
                0.03
            )  # A server that answers at once would be polled by a whole core.
        return result

    async def once(self, tool, **arguments):
        """The first reply, which may be RUNNING, and whether it is an error."""
        result = await self.client.call_tool(tool, arguments, read_timeout_seconds=580)
        [content] = result.content
        assert result.structured_content is None
        assert len(content.text.encode()) < 10_000
        assert result.is_error or re.match(r"\w+", content.text)[0] == result.meta[STATUS_KEY]
        return content.text, result.is_error

    async def __call__(self, tool, **arguments):
        """The text of an ordinary reply."""
        text, is_error = await self.result(tool, **arguments)
        assert not is_error, text
        return text

    async def error(self, tool, **arguments):
        """The text of a call that must be refused."""
        text, is_error = await self.result(tool, **arguments)
        assert is_error, text
        return text

    async def compile(self, text, **arguments):
        return await self("lean_compile", path=self.write(text), **arguments)
