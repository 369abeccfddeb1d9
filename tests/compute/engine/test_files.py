"""Replacing a file or a folder whole, or not at all."""

import os
import stat
import sys

import pytest

from napari_kde.compute.engine import files
from napari_kde.compute.engine.files import replacing

on_unix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
both_kinds = pytest.mark.parametrize("kind", ["file", "folder"])


def write(path, kind, text):
    if kind == "folder":
        path.mkdir()
        path = path / "inner"
    path.write_text(text)


def replace(path, kind, text):
    with replacing(path) as staged:
        write(staged, kind, text)


def contents(folder):
    """Each entry's name and text, hidden ones included."""
    return {x.name: (x / "inner" if x.is_dir() else x).read_text() for x in folder.iterdir()}


@pytest.fixture
def refuse(monkeypatch):
    """Makes the renames for which a function is true fail, as under a virus scanner."""
    monkeypatch.setattr(files.time, "sleep", lambda _: None)
    real = os.replace

    def install(refused):
        def rename(source, target):
            if refused(source):
                raise PermissionError(13, "Access is denied")
            real(source, target)

        monkeypatch.setattr(os, "replace", rename)

    return install


@both_kinds
def test_the_new_one_takes_the_place_of_the_old(tmp_path, kind):
    for text in ("old", "new"):
        replace(tmp_path / "a", kind, text)
        assert contents(tmp_path) == {"a": text}


@both_kinds
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_write_that_fails_leaves_the_old_one_and_no_litter(tmp_path, kind, error):
    def fail_midway():
        with replacing(tmp_path / "a") as staged:
            write(staged, kind, "ne")
            raise error

    write(tmp_path / "a", kind, "old")
    with pytest.raises(error):
        fail_midway()
    assert contents(tmp_path) == {"a": "old"}


@both_kinds
def test_a_rename_that_is_refused_for_a_moment_is_tried_again(tmp_path, kind, refuse):
    write(tmp_path / "a", kind, "old")
    refusals = [True] * 3
    refuse(lambda _: refusals and refusals.pop())
    replace(tmp_path / "a", kind, "new")
    assert contents(tmp_path) == {"a": "new"}


@both_kinds
def test_a_rename_that_stays_refused_leaves_the_old_one(tmp_path, kind, refuse):
    write(tmp_path / "a", kind, "old")
    refuse(lambda source: source.suffix == ".partial")
    with pytest.raises(PermissionError):
        replace(tmp_path / "a", kind, "new")
    assert contents(tmp_path) == {"a": "old"}


def test_an_old_folder_that_cannot_be_put_back_is_kept_and_named(tmp_path, refuse):
    write(tmp_path / "a", "folder", "old")
    refuse(lambda source: source.name != "a")
    with pytest.raises(OSError, match="Its contents are in") as raised:
        replace(tmp_path / "a", "folder", "new")
    ((name, text),) = contents(tmp_path).items()
    assert (name in str(raised.value), text) == (True, "old")


@pytest.mark.parametrize(("old", "new"), [("file", "folder"), ("folder", "file")])
def test_a_file_and_a_folder_never_replace_each_other(tmp_path, old, new):
    write(tmp_path / "a", old, "old")
    with pytest.raises(FileExistsError, match=f"A {old} has that name"):
        replace(tmp_path / "a", new, "new")
    assert contents(tmp_path) == {"a": "old"}


@on_unix
@both_kinds
def test_permissions_are_the_usual_ones_or_those_of_the_old_one(tmp_path, kind):
    write(tmp_path / "plain", kind, "")
    replace(tmp_path / "a", kind, "old")
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "plain").stat().st_mode
    (tmp_path / "a").chmod(0o770)
    replace(tmp_path / "a", kind, "new")
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o770


@on_unix
def test_a_link_still_leads_to_the_new_file(tmp_path):
    write(tmp_path / "a", "file", "old")
    (tmp_path / "link").symlink_to("a")
    replace(tmp_path / "link", "file", "new")
    assert contents(tmp_path) == {"a": "new", "link": "new"}
