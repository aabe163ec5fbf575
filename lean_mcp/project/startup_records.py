"""What Lean and Lake have said, kept in the cache so that the next server need not ask again.

No sandboxed process can write there. Any record may be missing, and the folder can be deleted.
"""

import hashlib
import os
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from lean_mcp.system.files import write_atomically

T = TypeVar("T")

_FORMAT = 1
_KEPT = 500


@dataclass(frozen=True)
class Records:
    cache_dir: Path
    basis: object
    """All that every one of them rests on. Its `repr` is part of their names."""

    def read(self, key: object, kind: type[T]) -> T | None:
        """One that is damaged, which zlib's checksum shows, is deleted."""
        file = self._file(key)
        try:
            value = msgspec.json.decode(zlib.decompress(file.read_bytes()), type=kind)
        except OSError:
            return None
        except (zlib.error, ValueError, msgspec.DecodeError):
            self.drop(key)
            return None
        with suppress(OSError):
            os.utime(file)
        return value

    def write(self, key: object, value: object) -> None:
        """On a full disk, or for a path that is not UTF-8, nothing is kept."""
        file = self._file(key)
        with suppress(OSError, UnicodeError):
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, zlib.compress(msgspec.json.encode(value), 1), cache=True)
            _prune(file.parent)

    def drop(self, key: object) -> None:
        with suppress(OSError):
            self._file(key).unlink()

    def _file(self, key: object) -> Path:
        name = hashlib.sha256(repr((_FORMAT, self.basis, key)).encode()).hexdigest()
        return self.cache_dir / "records" / f"{name}.record"


def _prune(folder: Path) -> None:
    """Deletes the least recently used half once there are too many."""
    files = [entry for entry in os.scandir(folder) if entry.name.endswith(".record")]
    if len(files) > _KEPT:
        for entry in sorted(files, key=lambda entry: entry.stat().st_mtime)[: _KEPT // 2]:
            Path(entry).unlink(missing_ok=True)
