"""The file in which background processes count their state handles, and say whose each one is.

It holds the last number, and then a mark for each of the latest handles.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lean_mcp.system import posix

_SIZE = 8
_KEPT = 1 << 17
_HANDLE = re.compile(r"s([0-9]{1,18})")


def _mark(number: int, root: Path) -> bytes:
    return hashlib.blake2b(ascii((number, str(root))).encode(), digest_size=_SIZE).digest()


def _place(number: int) -> int:
    return _SIZE * (1 + number % _KEPT)


def handle_numbers(file: Path, root: Path) -> Iterator[int]:
    """Goes on where the last process stopped, so that an old handle never names a new state."""
    number = 0
    while True:
        number += 1
        with (
            suppress(OSError),
            os.fdopen(os.open(file, os.O_RDWR | os.O_CREAT, 0o600), "r+b", 0) as record,
        ):
            posix.lock(record.fileno())
            number = max(number, int.from_bytes(record.read(_SIZE)) + 1)
            for place, data in ((0, number.to_bytes(_SIZE)), (_place(number), _mark(number, root))):
                record.seek(place)
                record.write(data)
        yield number


def gave_out(file: Path, root: Path, handle: str) -> bool:
    """Whether the project in `root` made this handle."""
    if found := _HANDLE.fullmatch(handle.strip("[] ")):
        number = int(found[1])
        with suppress(OSError), file.open("rb", 0) as record:
            record.seek(_place(number))
            return record.read(_SIZE) == _mark(number, root)
    return False
