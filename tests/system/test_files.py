import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lean_mcp.system.files import atomic_write, write_atomically

KILLED_WHILE_WRITING = """
import os, pathlib, sys
from lean_mcp.system.files import atomic_write
with atomic_write(pathlib.Path(sys.argv[1])) as file:
    file.write(b"half")
    file.flush()
    os._exit(0)
"""


def test_a_file_keeps_its_permissions_and_a_new_one_gets_those_asked_for(tmp_path):
    file = tmp_path / ("n" * 255)
    write_atomically(file, b"first", mode=0o600)
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o766)
    write_atomically(file, b"second", mode=0o600)
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"second", 0o766)


def test_an_error_leaves_the_old_content_and_no_draft(tmp_path):
    file = tmp_path / "file"
    file.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(file) as draft:
        draft.write(b"new")
        raise KeyboardInterrupt
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (b"old", [file])


def test_the_next_write_clears_what_a_crash_left_but_not_a_draft_in_use(tmp_path):
    file, slow, quick = (tmp_path / name for name in ("file", "slow", "quick"))
    file.write_bytes(b"old")
    with atomic_write(slow):
        subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, file], check=True)
        assert (file.read_bytes(), len(list(tmp_path.iterdir()))) == (b"old", 3)
        write_atomically(quick, b"")
    assert set(tmp_path.iterdir()) == {file, slow, quick}


def test_writers_at_the_same_time_never_mix(tmp_path):
    file, texts = tmp_path / "file", [bytes([n]) * 100_000 for n in range(40)]

    def write_and_read(text):
        write_atomically(file, text)
        return file.read_bytes()

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(write_and_read, texts)) <= set(texts)
    assert list(tmp_path.iterdir()) == [file]
