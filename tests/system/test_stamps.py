import os

import pytest

from lean_mcp.system.stamps import Stamps


def in_place(file):
    with file.open("a") as stream:
        stream.write("more")


def replaced(file):
    file.with_name("draft").write_text("new")
    file.with_name("draft").replace(file)


def moved_away(file):
    file.rename(file.with_name("backup"))


def deleted(file):
    file.unlink()


def through_another_name(file):
    in_place(file.parents[2] / "hard link")


def folder_swapped(file):
    top = file.parents[1]
    top.rename(top.with_name("old"))
    file.parent.mkdir(parents=True)
    file.write_text("new")


CHANGES = [
    in_place,
    replaced,
    moved_away,
    deleted,
    through_another_name,
    folder_swapped,
]


def make_files(folder, count):
    folder.mkdir(parents=True)
    files = [folder / f"{number}.lean" for number in range(count)]
    for file in files:
        file.write_text("")
    return files


@pytest.mark.parametrize("count", [2, 100], ids=["by stat", "by inotify"])
@pytest.mark.parametrize("change", CHANGES)
def test_every_kind_of_change_is_seen_at_once_by_each_snapshot(tmp_path, count, change):
    files = make_files(tmp_path / "top/inner", count)
    os.link(files[1], tmp_path / "hard link")
    snapshots = [Stamps(files), Stamps(files)]
    files[0].with_name("Neighbour.lean").write_text("")
    assert all(snapshot.current() for snapshot in snapshots)
    change(files[1])
    assert not any(snapshot.current() for snapshot in snapshots * 2)


def test_a_link_that_is_pointed_elsewhere_is_a_change(tmp_path):
    files = make_files(tmp_path / "one", 100)
    make_files(tmp_path / "two", 100)
    link = tmp_path / "link"
    link.symlink_to("one")
    snapshot = Stamps(link / file.name for file in files)
    link.unlink()
    link.symlink_to("two")
    assert not snapshot.current()


def test_a_new_entry_in_a_listed_folder_is_a_change_whatever_else_is_watched(tmp_path):
    files = make_files(tmp_path / "top", 100)
    with_folder, without = Stamps([*files, tmp_path / "top"]), Stamps(files)
    (tmp_path / "top/new").mkdir()
    assert (with_folder.current(), without.current()) == (False, True)
