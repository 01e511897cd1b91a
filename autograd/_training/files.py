"""Replaces a file atomically, and removes the scratch files that killed attempts left behind."""

import contextlib
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from typing import IO

Path = str | os.PathLike[str]

_SCRATCH = re.compile(r"\.[0-9a-f]{32}\.partial")
_LOCK = "lock"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[str]:
    """Yield a name to write to. If the block ends normally, that file replaces `path`.

    The name is in a scratch folder, which also catches the writer's own temporary files. This
    process holds a lock there, and the system releases it if the process is killed.
    """
    target = os.path.realpath(path)  # If `path` is a link, it stays one.
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot save to {path}: make the folder {folder} first")
    _remove_abandoned(folder)
    scratch = os.path.join(folder, f".{uuid.uuid4().hex}.partial")
    temporary = os.path.join(scratch, "new")
    try:
        os.mkdir(scratch)
        with open(os.path.join(scratch, _LOCK), "xb") as lock:
            _try_to_lock(lock)
            os.write(lock.fileno(), b"locked")
            yield temporary
            with open(temporary, "r+b") as file:
                os.fsync(file.fileno())  # Otherwise a power cut could leave an empty file.
            shutil.copymode(target if os.path.exists(target) else lock.name, temporary)
            os.replace(temporary, target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _try_to_lock(file: IO[bytes]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:  # Another process holds the lock, or this file system has no locks.
        return False
    return True


def _remove_abandoned(folder: str) -> None:
    """Remove each scratch folder whose lock no process holds."""
    for name in filter(_SCRATCH.fullmatch, os.listdir(folder)):
        scratch = os.path.join(folder, name)
        with contextlib.suppress(OSError):
            if os.path.isfile(scratch):  # An older release writes a file under this name.
                os.remove(scratch)
                continue
            with open(os.path.join(scratch, _LOCK), "r+b") as lock:
                # An empty lock file belongs to a save that is about to lock it.
                abandoned = os.fstat(lock.fileno()).st_size > 0 and _try_to_lock(lock)
            if abandoned:
                shutil.rmtree(scratch)
