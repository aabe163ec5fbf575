"""Runs a command in a network namespace that has only loopback. It needs no root.

    need(netns.available(), "a network namespace")
    subprocess.run(netns.isolated(["program", "argument"]))

Each command gets a namespace of its own, so a server and its client must be started by one command.
"""

import fcntl
import functools
import os
import shutil
import socket
import struct
import subprocess
import sys

_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS, IFF_UP


def isolated(command):
    """`command`, wrapped. It keeps the process id and the environment that it is started with."""
    unshare = [shutil.which("unshare") or "unshare", "--map-root-user", "--net"]
    return [*unshare, sys.executable, "-I", "-S", __file__, *map(str, command)]


@functools.cache
def available():
    if not shutil.which("unshare"):
        return False
    return subprocess.run(isolated(["true"]), capture_output=True).returncode == 0


if __name__ == "__main__":
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    os.execvp(sys.argv[1], sys.argv[1:])
