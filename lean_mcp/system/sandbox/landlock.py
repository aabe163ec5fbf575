"""Linux's Landlock with our seccomp filter. It needs no helper program and no privilege."""

# mypy: disable-error-code="attr-defined"

import ctypes
import os
import stat
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from lean_mcp.system.sandbox import seccomp
from lean_mcp.system.sandbox.interface import Access, StartCommand

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES, _TRUNCATE = 1 << 6 | 1 << 11, 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SCOPES_ABI, _SCOPE_SOCKETS_AND_SIGNALS = 6, 3
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(function: str, *args: int | bytes | ctypes.Array[ctypes.c_char] | None) -> int:
    wide = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = getattr(_libc(), function)(*wide)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


@cache
def _abi() -> int:
    try:
        return _call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def _around(path: Path, roots: Sequence[str]) -> Iterator[Path]:
    """The path without these folders. A rule cannot be taken back further down."""
    real = os.path.realpath(path)
    if real in roots:
        return
    if not any(root.startswith(f"{real.removesuffix('/')}/") for root in roots):
        yield path
        return
    with suppress(OSError):
        for entry in path.iterdir():
            if not entry.is_symlink():
                yield from _around(entry, roots)


def _allow(ruleset: int, path: Path | str, rights: int, flags: int = 0) -> None:
    try:
        fd = os.open(path, os.O_PATH | flags)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return
    try:
        if not stat.S_ISDIR(os.fstat(fd).st_mode):
            rights &= _FOR_FILES
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, fd), 0)
    finally:
        os.close(fd)


def _capabilities() -> tuple[bytes, bytes]:
    """Arguments for `capset`. Root keeps only its right to files of other users in the project."""
    header = struct.pack("Ii", _CAPABILITY_VERSION, 0)
    held = ctypes.create_string_buffer(24)
    _call("capget", header, held)
    kept = struct.unpack_from("I", held)[0] & _CAP_DAC_OVERRIDE
    return header, struct.pack("6I", kept, kept, 0, 0, 0, 0)


class Landlock:
    name = "landlock"
    hides = False

    def works(self) -> bool:
        return seccomp.supported() and _abi() > 0

    def start(
        self, command: Sequence[str], access: Access, start: StartCommand
    ) -> subprocess.Popen[bytes]:
        code = seccomp.program(builds=access.builds)
        buffer = ctypes.create_string_buffer(code)
        program = struct.pack("HP", len(code) // seccomp.INSTRUCTION.size, ctypes.addressof(buffer))
        capabilities = _capabilities()
        scopes = _SCOPE_SOCKETS_AND_SIGNALS if _abi() >= _SCOPES_ABI else 0
        # Versions 2 and 3 each added one right: moving between folders, then truncating.
        everything = (1 << 12 + min(_abi(), 3)) - 1
        handled = struct.pack("3Q", everything, 0, scopes)
        ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)

        # This runs between fork and exec, so it takes no lock. If it fails, nothing is started.
        def confine() -> None:
            _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            _call("capset", *capabilities)
            _call("syscall", _RESTRICT_SELF, ruleset, 0)
            _call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, program, 0, 0)

        try:
            roots = [str(view.root) for view in access.views]
            for path in access.read:
                for part in _around(path, roots):
                    _allow(ruleset, part, _READ)
            for view in access.views:
                _allow(ruleset, view.root, _READ_DIR)
                for shown in view.shown:
                    _allow(ruleset, shown, _READ, os.O_NOFOLLOW)
            for path in access.write:
                unread = _EXECUTE | _READ_FILE if access.view_decides(path) else 0
                _allow(ruleset, path, everything & ~_MAKE_DEVICES & ~unread)
            return start(command, before_exec=confine)
        finally:
            os.close(ruleset)
