"""Changes several files whole or not at all, even if the process is killed.

Every new text first goes to a draft beside its file. Then the journal is saved with the old texts,
the drafts are renamed, and the journal is removed. Whoever finds a journal and can take its lock
knows that its writer has died, and puts the old texts back.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from lean_mcp.engine.activity import Write
from lean_mcp.errors import LeanMcpError
from lean_mcp.system.files import draft_beside, on_disk, open_draft, sync_folder, write_atomically
from lean_mcp.system.locks import locked_folders


class _Step(msgspec.Struct):
    name: bytes
    before: bytes | None
    mode: int
    after: bytes | None
    """A hash. As in `before`, None is no file."""
    draft: str

    @property
    def file(self) -> Path:
        return Path(os.fsdecode(self.name))

    @property
    def waiting(self) -> bool:
        """Whether the file has not been given its new text, or has its old one again."""
        return self.file.with_name(self.draft).exists() or on_disk(self.file) == self.before

    @property
    def ours(self) -> bool:
        """Whether the file is as this step left it."""
        file = self.file
        moved = os.path.realpath(file.parent) != str(file.parent) or file.is_symlink()
        return not (moved or self.waiting) and _hash(on_disk(file)) == self.after


class WriteJournal:
    def __init__(self, folder: Path, root: Path, tell: Callable[[str], None]) -> None:
        """`folder` is out of the reach of Lean code. `tell` hears what `recover` did."""
        self.folder = folder
        self._file = folder / "journal"
        self._root, self._tell = root, tell
        self._news: list[str] = []

    def take_news(self) -> list[str]:
        """What `recover` has done since this was last asked."""
        news, self._news = self._news, []
        return news

    def keep(self, records: Mapping[Path, Write]) -> None:
        """Changes files of its own folder, with no promise. An undo that lacks one refuses."""
        for file, write in records.items():
            with suppress(OSError):
                if write.after is None:
                    file.unlink()
                else:
                    self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                    write_atomically(file, write.after, mode=0o600, cache=True)

    def commit(self, writes: Mapping[Path, Write]) -> Path | None:
        """Makes the writes in order, or gives a file that is not as expected and makes none.

        Raises `OSError`, with the old texts back in their places.
        """
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        for file in writes:
            file.parent.mkdir(parents=True, exist_ok=True)
        while True:
            self.recover()
            with locked_folders([self.folder, *(file.parent for file in writes)]):
                if not self._file.exists():  # Another writer may have died during the wait.
                    return self._commit(writes)

    def recover(self) -> None:
        """Takes back what a killed process left half done. With no journal, it costs one `open`."""
        try:
            while (data := on_disk(self._file)) is not None:
                steps = msgspec.msgpack.decode(data, type=list[_Step])
                folders = [step.file.parent for step in steps if step.file.parent.is_dir()]
                with locked_folders([self.folder, *folders]):
                    if on_disk(self._file) == data and (said := self._settle(steps)):
                        self._news.append(said)
                        self._tell(said)
        except (OSError, msgspec.DecodeError) as error:
            raise LeanMcpError(
                f"An edit of several files was cut short, and cannot be taken back: {error}. "
                f"Remove the cause, or delete {self._file} to keep the files as they are."
            ) from None

    def _commit(self, writes: Mapping[Path, Write]) -> Path | None:
        steps: list[_Step] = []
        try:
            for file, write in writes.items():
                if write.before != write.after:
                    steps.append(self._prepared(file, write))
            write_atomically(self._file, msgspec.msgpack.encode(steps), mode=0o600)
            sync_folder(self.folder)
            # This comes last, as an editor takes no lock.
            changed = next((f for f, write in writes.items() if on_disk(f) != write.before), None)
        except BaseException:
            self._discard(steps)
            raise
        if changed:
            self._discard(steps)
            return changed
        moves = [(step, step.file, step.file.with_name(step.draft)) for step in steps]
        try:
            for step, file, draft in moves:
                if step.after is None:
                    file.unlink()
                else:
                    draft.replace(file)
        except BaseException:
            self._settle(steps)
            raise
        self._close(steps)
        return None

    def _prepared(self, file: Path, write: Write) -> _Step:
        draft, mode = draft_beside(file), 0o600 if file.parent == self.folder else 0o666
        if write.after is not None:
            with open_draft(draft, file, mode=mode) as opened:
                opened.write(write.after)
        with suppress(FileNotFoundError):
            mode = stat.S_IMODE(file.stat().st_mode)
        return _Step(os.fsencode(file), write.before, mode, _hash(write.after), draft.name)

    def _settle(self, steps: list[_Step]) -> str:
        """Keeps a change that is complete, takes back any other, and says what it did."""
        if not any(step.waiting for step in steps):
            self._close(steps)
            return ""
        for step in [step for step in reversed(steps) if step.ours]:
            if step.before is None:
                step.file.unlink()
            else:
                write_atomically(step.file, step.before, mode=step.mode)
        self._close(steps)
        sources = [step for step in steps if step.file.parent != self.folder]
        said = f"An edit of {self._names(sources)} was cut short, and has been taken back."
        if left := [step for step in sources if on_disk(step.file) != step.before]:
            said += (
                f" Left as it is, since someone has changed it: {self._names(left)}. "
                "It may hold a part of that edit."
            )
        return said

    def _close(self, steps: list[_Step]) -> None:
        for folder in {step.file.parent for step in steps}:
            sync_folder(folder)
        self._discard(steps)

    def _discard(self, steps: list[_Step]) -> None:
        # While there is a journal, a draft shows that its file was not written.
        self._file.unlink(missing_ok=True)
        sync_folder(self.folder)
        for step in steps:
            with suppress(OSError):
                step.file.with_name(step.draft).unlink()

    def _names(self, steps: list[_Step]) -> str:
        names = [os.path.relpath(step.file, self._root) for step in steps[:5]]
        return ", ".join(names) + (f" and {len(steps) - 5} more" if steps[5:] else "")


def _hash(data: bytes | None) -> bytes | None:
    return None if data is None else hashlib.sha256(data).digest()
