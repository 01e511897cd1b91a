"""The processes of an MPI job. Importing this joins the job, if there is one.

MPI leaves a rank waiting for ever if another has died or has made a different call. So before each
collective the ranks compare what they are about to do, and leaving counts as one of those.
"""

import atexit
import ctypes
import functools
import hashlib
import importlib
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd._training.state import has_effect
from autograd.core.op import Effect, Kind, Op, depends_on_values
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.families import linear

# What Hydra, Open MPI, Slurm, MVAPICH and Cray's launchers tell the processes that they start.
_COUNTS = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "MV2_COMM_WORLD_SIZE")
_PLACES = ("PMI_RANK", "PMI_ID", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE")
# A rank sets this to "RANK SIZE", so that the processes that it starts do not join in its place.
_PARENT = "_AUTOGRAD_PARENT_RANK"
_LEAVING = ["the end of its script"]
_CHUNK = 2**30  # elements; before MPI 4 a count is a C int


class _Job:
    def __init__(self, mpi: Any) -> None:
        self.mpi, self.comm = mpi, mpi.COMM_WORLD.Dup()  # apart from the user's own messages
        self.pid, self.calls, self.broken = os.getpid(), 0, False
        self.previous_hook, sys.excepthook = sys.excepthook, self.abort
        atexit.register(self.leave)

    def is_running(self) -> bool:
        return os.getpid() == self.pid and not self.mpi.Is_finalized()

    def abort(self, *error: Any) -> None:
        try:
            if self.is_running():
                print(f"rank {RANK} of {SIZE} failed, so the job ends:", file=sys.stderr)
            self.previous_hook(*error)
            sys.stderr.flush()
            sys.stdout.flush()
        finally:
            if self.is_running():
                time.sleep(0.2)  # the launcher drops whatever output it has not passed on yet
                self.mpi.COMM_WORLD.Abort(1)

    def leave(self) -> None:
        if self.is_running() and not self.broken:
            self.disagreement(_LEAVING)  # a rank that goes on is the one to report it

    def disagreement(self, lines: Sequence[str]) -> str | None:
        digest = np.frombuffer(hashlib.sha256("\n".join(lines).encode()).digest(), np.uint8)
        digests = np.empty((SIZE, digest.size), np.uint8)
        self.comm.Allgather(digest, digests)
        if (digests == digest).all():
            return None
        everyone = [[*each, "nothing more"] for each in self.comm.allgather(list(lines))]
        self.broken = any(each[:-1] == _LEAVING for each in everyone)
        other = next(k for k, each in enumerate(everyone) if each != everyone[0])
        ours, theirs = next((a, b) for a, b in zip(everyone[0], everyone[other]) if a != b)  # noqa: B905
        return f"rank 0 is at {ours}, but rank {other} is at {theirs}"

    def agree(self, lines: Sequence[str]) -> None:
        has_effect("it communicates with other ranks")
        if self.broken:
            raise RuntimeError("another rank has ended, so this one cannot communicate any more")
        if (found := self.disagreement(lines)) is not None:
            raise (RuntimeError if self.broken else ValueError)(
                f"the ranks disagree: {found}. Every rank must make the same calls, in the same "
                "order, with the same shapes and dtypes."
            )


# Run in a process of its own, because MPI's start-up holds the interpreter's lock.
_WATCHDOG = """
import os, signal, sys, threading
def expire():
    print(sys.argv[2], file=sys.stderr, flush=True)
    os.kill(os.getppid(), signal.SIGTERM)
timer = threading.Timer(float(sys.argv[1]), expire)
timer.start()
sys.stdin.read()
timer.cancel()
"""


def _start_mpi() -> Any:
    """It waits for all ranks, and not every launcher notices one that has already ended."""
    seconds = float(os.environ.get("AUTOGRAD_MPI_START_SECONDS", 120))
    message = (
        f"the other ranks did not join within {seconds:g} s, so the job ends. If none has failed, "
        "import autograd.distributed sooner, or raise AUTOGRAD_MPI_START_SECONDS."
    )
    command = [sys.executable, "-IS", "-c", _WATCHDOG, str(seconds), message]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as watchdog:
        try:
            return importlib.import_module("mpi4py.MPI")
        finally:
            watchdog.kill()


def _join() -> tuple[int, int, Any]:
    """Alone, a script neither needs MPI nor pays for starting it."""
    if _PARENT in os.environ:
        rank, size = map(int, os.environ[_PARENT].split())
        return rank, size, None
    promised = next((int(os.environ[name]) for name in _COUNTS if name in os.environ), None)
    launched = any(name in os.environ for name in _PLACES) if promised is None else promised > 1
    if not launched and "mpi4py.MPI" not in sys.modules:
        return 0, 1, None
    try:
        mpi = _start_mpi()
    except (ImportError, RuntimeError) as error:
        raise ImportError(
            "this script was started as several ranks, which needs mpi4py and an MPI library: "
            "pip install mpi4py mpich"
        ) from error
    rank, size = mpi.COMM_WORLD.Get_rank(), mpi.COMM_WORLD.Get_size()
    if size == 1 and (promised or 1) > 1:
        raise RuntimeError(
            f"the launcher started {promised} ranks, but MPI sees one: use the mpiexec that "
            "belongs to the MPI library that mpi4py loads"
        )
    if size == 1:
        return 0, 1, None
    os.environ[_PARENT] = f"{rank} {size}"
    return rank, size, _Job(mpi)


RANK, SIZE, _job = _join()


def _agree(lines: Sequence[str]) -> None:
    if _job is None or _job.pid != os.getpid():
        raise RuntimeError(
            f"this process was started by rank {RANK}, so it is not in the MPI job and cannot "
            "communicate: return the values to that rank, and make the call there"
        )
    _job.agree(lines)


def begin(lines: Sequence[str]) -> str:
    """Check that all ranks make the call that `lines` describe. Returns a name for that call."""
    _agree(lines)
    _job.calls += 1
    return f"call {_job.calls}"


def describe(x: Array) -> str:
    return f"shape {x.shape} and {x.dtype}"


@functools.cache
def _is_cuda_aware() -> bool:
    """Only if the library says so, since a wrong guess is a crash."""
    if (choice := os.environ.get("AUTOGRAD_CUDA_AWARE_MPI")) is not None:
        return choice == "1"
    library = ctypes.CDLL(_job.mpi.__file__)  # a lookup also searches what it links to
    query = getattr(library, "MPIX_Query_cuda_support", None)
    return bool(query and query())


def _buffer(x: Any, dtype: Any) -> Any:
    """A flat copy of `x` that MPI can read and write."""
    if not backend.on_device(x):
        return np.array(x, dtype, order="C").reshape(-1)
    with x.device:
        copy = x.astype(dtype, order="C").reshape(-1)
        if not _is_cuda_aware():
            return copy.get()
        backend.namespace(x).cuda.get_current_stream().synchronize()  # MPI knows no streams
        return copy


def _chunks(flat: Any) -> list[Any]:
    return [flat[start : start + _CHUNK] for start in range(0, flat.size, _CHUNK)]


def _summed(x: Any, name: str) -> Any:
    _agree([f"{name}, a sum of {describe(x)}"])
    flat = _buffer(x, np.float32 if x.dtype == np.float16 else x.dtype)  # MPI has no half
    for chunk in _chunks(flat):
        _job.comm.Allreduce(_job.mpi.IN_PLACE, chunk, _job.mpi.SUM)
    return backend.beside(flat.astype(x.dtype, copy=False).reshape(x.shape), x)


def _gathered(x: Any, name: str) -> Any:
    _agree([f"{name}, a gathering of {describe(x)}"])
    flat = _buffer(x, x.dtype)
    out = backend.zeros((SIZE, flat.size), x.dtype, flat)
    if backend.on_device(out):
        out.device.synchronize()
    _job.comm.Allgather(flat.view(np.uint8), out.view(np.uint8))
    return backend.beside(out.reshape(SIZE, *x.shape), x)


def broadcast(x: Any, root: int) -> Any:
    flat = _buffer(x, x.dtype)
    for chunk in _chunks(flat.view(np.uint8)):
        _job.comm.Bcast(chunk, root)
    return flat.reshape(x.shape)


def _backward(g: Array, name: str, live: Array) -> Array:
    """It takes `live` to drop it: what this rank discarded, another may have used."""
    return summed(g, f"the gradient of {name}")


# Internal, since they mean nothing in one process. `name` keeps two calls of one shape apart.
summed: Op = linear(
    "all_reduce",
    _summed,
    _backward,
    batch=lambda op, _, x, name: op(x, name),
    kind=Kind.INTERNAL,
    effect=Effect.EXTERNAL,
    result=depends_on_values,
)
gathered = linear(
    "all_gather",
    _gathered,
    lambda g, name, live: _backward(g, name, live)[RANK],
    batch=lambda op, _, x, name: op(x, name).swapaxes(0, 1),
    kind=Kind.INTERNAL,
    effect=Effect.EXTERNAL,
    result=depends_on_values,
)
