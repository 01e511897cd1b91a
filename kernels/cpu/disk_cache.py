"""Keeps compiled libraries on disk. An entry is a library's bytes, followed by their SHA-256.

Entries can always be built again, so the directory may be deleted at any time.
"""

import contextlib
import hashlib
import os
import stat
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .. import notices

T = TypeVar("T")
LIMIT = 64 * 2**20  # The most bytes that the entries may take.
_DIGEST_SIZE = 32
_PREFIX = "kernels-"  # Only files with this prefix are ever removed.


def directory() -> Path:
    """The cache's directory, which is made if need be. Raises `OSError` if it is unsafe."""
    chosen = os.environ.get("AUTOGRAD_CACHE_DIR")
    bases = [os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")]
    # A relative path would put the cache in the working directory.
    base = next(filter(os.path.isabs, bases), "")
    if not chosen and not base:
        raise FileNotFoundError("this user has no home directory")
    path = Path(os.path.expanduser(chosen or os.path.join(base, "autograd"))).absolute()
    path.mkdir(0o700, parents=True, exist_ok=True)
    status = path.stat()
    # The files in it are run, so no other user may be able to write there.
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"other users can write to {path}")
    return path


def fetch(key: str, build: Callable[[], bytes], load: Callable[[str], T], quiet: bool = False) -> T:
    """Load the entry for `key`, after building it if it is missing or damaged.

    Unless it is `quiet`, it warns if the entry cannot be stored for later processes.
    """
    with contextlib.suppress(OSError):
        path = directory() / f"{_PREFIX}{key}.so"
        stored = path.read_bytes()
        if stored[-_DIGEST_SIZE:] == _digest(key, stored[:-_DIGEST_SIZE]):
            with contextlib.suppress(OSError):
                os.utime(path)
            return load(str(path))
    library = build()
    try:
        return _store(directory(), key, library, load)
    except OSError as error:
        with tempfile.TemporaryDirectory(prefix="autograd-") as private:
            loaded = _store(Path(private), key, library, load)
        if not quiet:
            notices.once(
                f"autograd cannot use its kernel cache ({error}), so each process compiles anew: "
                "set AUTOGRAD_CACHE_DIR to a directory that only you can write to"
            )
        return loaded


def _digest(key: str, library: bytes) -> bytes:
    return hashlib.sha256(key.encode() + library).digest()


def _store(folder: Path, key: str, library: bytes, load: Callable[[str], T]) -> T:
    """Write an entry atomically, and load it."""
    handle, name = tempfile.mkstemp(".part", f"{_PREFIX}{key}", folder)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(library + _digest(key, library))
        loaded = load(name)  # Under its temporary name, no other process can remove it first.
        os.replace(name, folder / f"{_PREFIX}{key}.so")
    finally:
        Path(name).unlink(missing_ok=True)
    _trim(folder)
    return loaded


def _trim(folder: Path) -> None:
    """Remove the entries that were used longest ago, and what killed processes left behind."""
    entries = []
    for path in folder.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            status = path.stat()
            if path.suffix == ".so":
                entries.append((status.st_mtime, status.st_size, path))
            elif path.suffix == ".part" and status.st_mtime < time.time() - 3600:
                path.unlink()
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > LIMIT:
            with contextlib.suppress(OSError):
                path.unlink()
