"""A client's file, of which only the server's entry ever changes.

The new text is parsed before it is written, and must hold exactly the old values with the new
entry. The file keeps its comments, line ends, byte-order mark, permissions and symbolic links.
"""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lean_mcp.cli.clients import json_text, toml_text
from lean_mcp.errors import LeanMcpError
from lean_mcp.system.files import write_atomically

Entry = dict[str, Any]

_BOM = "\ufeff"


class ConfigFile:
    def __init__(self, path: Path, table: str) -> None:
        """`table` is the key under which the client lists its servers."""
        self.path, self._table = path, table
        self._format = toml_text if path.suffix == ".toml" else json_text
        with self._guard():
            self._original = self._read()
            self._crlf = 0 < self._original.count("\n") == self._original.count("\r\n")
            text = self._original.removeprefix(_BOM)
            self._text = text.replace("\r\n", "\n") if self._crlf else text
            self._values: dict[str, Any] = self._format.load(self._text)
            self.servers: dict[str, Entry] = self._values.get(table, {})
            if not isinstance(self.servers, dict):
                raise ValueError(f"{table} is not a table of servers")

    def difference(self, name: str, entry: Entry | None) -> str:
        """What `write` would change. No other line is shown, as it may hold a secret."""
        old, new = self._original.splitlines(), self._text_with(name, entry).splitlines()
        path = str(self.path)
        return "\n".join(difflib.unified_diff(old, new, path, path, n=0, lineterm=""))

    def _text_with(self, name: str, entry: Entry | None) -> str:
        """The whole file with this entry, or for None without one."""
        servers = {key: old for key, old in self.servers.items() if key != name}
        servers |= {} if entry is None else {name: entry}
        wanted = self._values | {self._table: servers}
        with self._guard():
            text = self._changed(self._text, [], self._values, wanted)
            if {self._table: {}} | self._format.load(text) != wanted:
                raise ValueError("its layout is one that cannot be edited safely")
        text = text.replace("\n", "\r\n") if self._crlf else text
        return _BOM * self._original.startswith(_BOM) + text

    def write(self, name: str, entry: Entry | None) -> None:
        """A file that is left with nothing at all is deleted."""
        text, target = self._text_with(name, entry), self.path.resolve()
        with self._guard():
            if self._read() != self._original:
                raise ValueError("another program has just changed it; run this again")
            hollow = "".join(text.split()) in ("", f'{{"{self._table}":{{}}}}')
            if hollow and not self.path.is_symlink():
                target.unlink()
                return
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                target.open("ab").close()  # A read-only file is not to be replaced.
            private = target.name == ".claude.json"  # The client will keep account data in it.
            write_atomically(target, text.encode(), mode=0o600 if private else 0o666)

    def _changed(self, text: str, path: list[str], old: Entry, new: Entry) -> str:
        for key in [key for key in old if key not in new]:
            text = self._format.drop(text, [*path, key])
        for key, value in new.items():
            if isinstance(value, dict) and isinstance(old.get(key), dict):
                text = self._changed(text, [*path, key], old[key], value)
            elif key not in old or value != old[key]:
                text = self._format.put(text, [*path, key], value)
        return text

    def _read(self) -> str:
        return self.path.read_bytes().decode() if self.path.exists() else ""

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RecursionError) as error:
            why = "it is not UTF-8" if isinstance(error, UnicodeError) else error
            raise LeanMcpError(f"Nothing changed in {self.path}: {why}") from error
