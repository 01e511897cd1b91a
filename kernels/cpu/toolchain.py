"""Compiles C with the system's compiler, and loads the library by way of the disk cache."""

import ctypes
import functools
import hashlib
import itertools
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import disk_cache

# -ffast-math is left out: it breaks NaN, and it sets flush-to-zero for the whole process.
# Contraction is off, so that a * b + c rounds twice, as in NumPy.
# These follow the flags in CC, and so overrule them.
_FLAGS = """-O2 -std=gnu11 -shared -fPIC -fvisibility=default -pipe -w -fopenmp-simd -fno-builtin
    -fno-fast-math -fno-unsafe-math-optimizations -fno-math-errno -fno-trapping-math
    -ffp-contract=off -fwrapv -fno-strict-aliasing""".split()
# The flags that choose the processor. The first set that the compiler accepts is used.
_TARGETS: Sequence[list[str]] = (
    ["-march=native", "-mprefer-vector-width=512"],
    ["-mcpu=native"],
    [],
)
_UNSAFE = ("-ffast-math", "-Ofast", "-funsafe-math-optimizations", "-ffinite-math-only")


class Unavailable(Exception):
    """Native code cannot be made or run here. The message names the remedy."""


def _compiler() -> list[str]:
    """The command that runs the C compiler, without any unsafe flags that CC has."""
    try:
        chosen = [word for word in shlex.split(os.environ.get("CC", "")) if word not in _UNSAFE]
    except ValueError as error:
        raise Unavailable(f"CC is not a command ({error}): set CC to gcc or clang") from error
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if os.name == "posix" and (path := shutil.which(command[0])):
            return [path, *command[1:]]
    named = f" (CC is {chosen[0]!r})" if chosen else ""
    raise Unavailable(f"there is no C compiler{named}: install gcc or clang, or set CC to one")


@functools.cache
def processor() -> str:
    """A description of this CPU for the cache's key, since the code is compiled for it."""
    try:
        first = Path("/proc/cpuinfo").read_text("latin-1").partition("\n\n")[0].splitlines()
    except OSError:
        first = []
    wanted = ("model name", "flags", "Features", "CPU part")
    return str([platform.machine(), platform.system(), [x for x in first if x.startswith(wanted)]])


def load(source: str, *extras: Sequence[str], quiet: bool = False) -> ctypes.CDLL:
    """The library made from `source`, with the first list of extra arguments that works."""
    command = _compiler()
    status = os.stat(command[0])
    identity = (source, extras, command, status.st_size, status.st_mtime_ns, _FLAGS, processor())
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:40]
    try:
        return disk_cache.fetch(key, lambda: _compile(command, source, extras), ctypes.CDLL, quiet)
    except OSError as error:
        raise Unavailable(
            f"compiled code cannot be stored or loaded ({error}): set AUTOGRAD_CACHE_DIR to a "
            "directory that you can write to and run programs from"
        ) from error


def _compile(command: Sequence[str], source: str, extras: Sequence[Sequence[str]]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="autograd-") as directory:
        text, library = Path(directory, "kernels.c"), Path(directory, "kernels.so")
        text.write_text(source, "utf-8")
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        for target, extra in itertools.product(_TARGETS, extras or [()]):
            arguments = [*command, *_FLAGS, *target, str(text), "-o", str(library), *extra]
            try:
                done = subprocess.run(
                    arguments, capture_output=True, stdin=subprocess.DEVNULL, env=environment
                )
            except OSError as error:
                complaint = str(error)
                break
            if done.returncode == 0 and library.exists():
                return library.read_bytes()
            complaint = done.stderr.decode(errors="replace").strip()[:300]
            # The compiler was killed. A retry with slower flags would get into the cache.
            if done.returncode < 0:
                break
    raise Unavailable(f"the C compiler {command[0]} failed ({complaint}): set CC to gcc or clang")
