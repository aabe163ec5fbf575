"""Starts programs and sees to their end.

A `ProcessGroup` is a program with everything that it starts. It is killed as a whole: on request,
when its leader exits, when one member passes the memory limit, or when this process ends. One
thread checks all groups ten times a second, so talking to one costs nothing extra.
"""

import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import anyio

from lean_mcp.errors import LeanMcpError
from lean_mcp.system import posix
from lean_mcp.system.process_folders import ProcessFolder
from lean_mcp.system.sandbox import Access, Sandbox, ViewGuard

_CHECK_EVERY = 0.1


@dataclass(frozen=True)
class Launch:
    """What to run, where, and within which limits."""

    command: Sequence[str | Path]
    cwd: Path
    env: Mapping[str, str]
    cache_dir: Path
    project: Path | None = None  # Whose `lean-mcp stop` ends it.
    memory_mb: int | None = None
    sandbox: Sandbox | None = None
    access: Access = Access()  # noqa: RUF009 (immutable)
    new_guard: Callable[[], ViewGuard | None] = lambda: None
    """Gives the parts of the project that it may read, at the moment that it starts."""
    low_priority: bool = False


class ProcessGroup:
    def __init__(
        self,
        launch: Launch,
        *,
        stdout: int,
        stderr: int,
        stdin: int | IO[bytes] = subprocess.DEVNULL,
        pipes: Sequence[int] = (),
        guard: ViewGuard | None = None,
    ) -> None:
        """Outside the event loop's thread, give it a `guard` that was made there."""
        self.memory_mb = launch.memory_mb
        self.out_of_memory = False
        self.descendants_memory = 0  # At the last check.
        self._killed = self._ended_by_us = self._to_retry = False
        self.guard = guard or launch.new_guard()
        self._folder = ProcessFolder(launch.cache_dir)
        self.scratch = self._folder.scratch
        scratch = str(self._folder.scratch)
        env = {"HOME": scratch, **launch.env, "TMPDIR": scratch}
        command = [str(part) for part in launch.command]

        def start(
            command: Sequence[str],
            keep: Sequence[int] = (),
            before_exec: Callable[[], None] | None = None,
        ) -> subprocess.Popen[bytes]:
            return posix.start_group(
                command,
                launch.cwd,
                env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                keep=[*pipes, *keep],
                before_exec=before_exec,
            )

        try:
            if launch.sandbox is None:
                self._process = start(command)
            else:
                access = launch.access.plus(read=[Path(command[0])], write=[self._folder.scratch])
                if self.guard:
                    access = replace(access, views=self.guard.views)
                self._process = launch.sandbox.start(command, access, start)
        except (OSError, subprocess.SubprocessError) as error:
            self._folder.remove()
            raise LeanMcpError(f"Could not start {command[0]}: {error}") from error
        self.pid = self._process.pid
        if launch.low_priority:
            posix.lower_group_priority(self.pid)
        # First, since the supervisor deletes the folder as soon as the program has ended.
        if launch.project is not None:
            self._folder.record(self.pid, launch.project)
        _supervisor.adopt(self)

    @property
    def alive(self) -> bool:
        return not self._killed and self._process.poll() is None

    @property
    def killed_from_outside(self) -> bool:
        """By the user or the system, so its work is not known to be at fault."""
        return self._to_retry or (not self._ended_by_us and posix.is_kill(self._process.poll()))

    def kill(self) -> None:
        if not self._killed:
            self._killed, self._ended_by_us = True, self._process.poll() is None
            posix.kill_group(self.pid)

    def kill_for_retry(self) -> None:
        """Kills it as if from outside, so that its work is done again in a new process."""
        self._to_retry = True
        self.kill()

    async def wait(self) -> int:
        """The leader's exit code."""
        pause = 0.0005
        while (code := self._process.poll()) is None:
            await anyio.sleep(pause)
            pause = min(pause * 2, 0.02)
        return code

    async def aclose(self) -> None:
        self.kill()
        with anyio.move_on_after(5, shield=True):
            await self.wait()
        self.release_if_ended()

    def fate(self) -> str:
        """How it ended, as the rest of a sentence that starts with the program's name."""
        if self._to_retry:
            return "was stopped, because the files that it may read have changed"
        if self.out_of_memory:
            return f"used more than {self.memory_mb} MB of memory (the worker_memory_mb setting)"
        code = self._process.poll()
        return "stopped answering" if code is None else posix.describe_exit(code)

    def check_memory(self, members: list[int]) -> None:
        used = {pid: posix.private_memory(pid) for pid in members}
        if self.memory_mb and max(used.values(), default=0) > self.memory_mb << 20:
            self.out_of_memory = True
            self.kill()
        self.descendants_memory = sum(used.values()) - used.get(self.pid, 0)

    def release_if_ended(self) -> None:
        if self._process.poll() is not None and _supervisor.disown(self):
            self._folder.remove()


class _Supervisor:
    def __init__(self) -> None:
        self._jobs: dict[int, ProcessGroup] = {}
        self._guardian = posix.Guardian()
        self._lock = threading.Lock()
        self._watching = False

    def adopt(self, job: ProcessGroup) -> None:
        with self._lock:
            self._guardian.add(job.pid)
            self._jobs[job.pid] = job
            if not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, name="supervisor", daemon=True).start()

    def disown(self, job: ProcessGroup) -> bool:
        """Kill what is left of a job and forget it. False if that was done already."""
        with self._lock:
            if self._jobs.get(job.pid) is not job:
                return False
            job.kill()
            del self._jobs[job.pid]
            self._guardian.remove(job.pid)
            return True

    def _watch(self) -> None:
        while True:
            time.sleep(_CHECK_EVERY)
            with self._lock:
                jobs = dict(self._jobs)
                if not jobs:
                    self._watching = False
                    return
            members = posix.members(jobs)
            for job in jobs.values():
                job.check_memory([pid for group, pid in members if group == job.pid])
                job.release_if_ended()


_supervisor = _Supervisor()
