"""A seccomp filter for what file rules cannot express: sockets, other processes and metadata."""

import errno
import platform
import socket
import struct

# Each system call's number on x86-64 and on AArch64, where some do not exist.
_Calls = dict[str, tuple[int, int | None]]
_REFUSED: _Calls = {
    "socket": (41, 198),  # Of every family: Unix sockets lead to Docker and to key agents.
    "io_uring_setup": (425, 425),  # It opens sockets without the call above.
    "truncate": (76, 45),  # Landlock governs it only from Linux 6.2.
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "setxattrat": (463, 463),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "removexattrat": (466, 466),
}
_ONLY_FOR_BUILDS: _Calls = {
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
}
# These report success and do nothing, so that no descendant leaves the group that we kill.
_IGNORED: _Calls = {"setsid": (112, 157), "setpgid": (109, 154)}
_ABSENT: _Calls = {"openat2": (437, 437)}  # A filter cannot see its flags; callers fall back.
# Refused for some values of one argument: (numbers, which argument, mask, values).
_TRUNCATING_READ = (0o1003, (0o1000, 0o1003))  # O_TRUNC without write access.
_REFUSED_WITH: list[tuple[tuple[int, int | None], int, int, tuple[int, ...]]] = [
    ((2, None), 1, *_TRUNCATING_READ),  # open
    ((257, 56), 2, *_TRUNCATING_READ),  # openat
    # A stream pair is only a pipe, but a datagram pair can send to any named socket.
    ((53, 199), 1, 0xF, (socket.SOCK_DGRAM, socket.SOCK_RAW)),  # socketpair
]
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # Column above, audit code.

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # Offsets in struct seccomp_data.
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000
_X32_CALLS = 0x40000000
INSTRUCTION = struct.Struct("HBBI")


def supported() -> bool:
    return platform.machine() in _MACHINES


def program(*, builds: bool) -> bytes:
    """The filter, as classic BPF."""
    column, architecture = _MACHINES[platform.machine()]
    refuse = _ERRNO | errno.EPERM
    # An instruction is (operation, instructions to skip if true, and if false, operand).
    code = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, architecture),
        (_RETURN, 0, 0, refuse),
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 0, 1, _X32_CALLS),
        (_RETURN, 0, 0, refuse),
    ]
    rules = [(_REFUSED, refuse), (_IGNORED, _ERRNO), (_ABSENT, _ERRNO | errno.ENOSYS)]
    for calls, result in rules if builds else [*rules, (_ONLY_FOR_BUILDS, refuse)]:
        for numbers in calls.values():
            if (number := numbers[column]) is not None:
                code += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, result)]
    for numbers, argument, mask, values in _REFUSED_WITH:
        if (number := numbers[column]) is not None:
            check = [(_LOAD, 0, 0, _ARGUMENTS + 8 * argument), (_AND, 0, 0, mask)]
            for value in values:
                check += [(_IF_EQUAL, 0, 1, value), (_RETURN, 0, 0, refuse)]
            code += [(_IF_EQUAL, 0, len(check) + 1, number), *check, (_RETURN, 0, 0, _ALLOW)]
    code.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(INSTRUCTION.pack(*instruction) for instruction in code)
