"""Replacing a file or a folder whole, or not at all. Every writer goes through `replacing`."""

import contextlib
import errno
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

# Seconds before each further try of a rename. On Windows a virus scanner holds new files briefly.
_RETRY_DELAYS = (0.02, 0.05, 0.1, 0.3, 0.5, 1.0)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path beside `path`, at which to write a file or a folder.

    If the block ends normally, what it wrote takes the place of `path`, and keeps the permissions
    of what was there. If it raises, `path` is untouched and nothing is left behind.
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "The folder does not exist", str(target.parent))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "It is read-only", str(target))
    staged = _hidden_sibling(target, "partial")
    try:
        yield staged
        if staged.is_file():
            with staged.open("r+b") as file:
                os.fsync(file.fileno())
        if target.exists():
            if target.is_dir() != staged.is_dir():
                kind = "folder" if target.is_dir() else "file"
                raise FileExistsError(errno.EEXIST, f"A {kind} has that name", str(target))
            shutil.copymode(target, staged)
        if target.is_dir():
            _swap_folders(staged, target)
        else:
            _rename(staged, target)
    finally:
        if staged.is_dir():
            shutil.rmtree(staged, ignore_errors=True)
        else:
            staged.unlink(missing_ok=True)


def _hidden_sibling(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name[:40]}.{uuid.uuid4().hex[:8]}.{suffix}")


def _swap_folders(new: Path, target: Path) -> None:
    """No system renames a folder over another, so the old one waits aside until the new is in."""
    old = _hidden_sibling(target, "old")
    _rename(target, old)
    try:
        _rename(new, target)
    except BaseException:
        try:
            _rename(old, target)
        except OSError as error:
            raise OSError(f"{target} could not be replaced. Its contents are in {old}.") from error
        raise
    shutil.rmtree(old, ignore_errors=True)


def _rename(source: Path, target: Path) -> None:
    for delay in _RETRY_DELAYS:
        try:
            os.replace(source, target)
        except PermissionError:
            time.sleep(delay)
        else:
            return
    os.replace(source, target)
