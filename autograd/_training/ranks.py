"""Communication between the ranks of an MPI job. Importing this joins the job, if there is one.

MPI leaves a rank waiting for ever if another has died or has made a different call. So before each
collective call, the ranks compare descriptions of that call. Reaching the end of the script counts
as a call too.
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
from types import ModuleType, TracebackType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd.core.op import Effect, Kind, Op, depends_on_values
from autograd.core.tensor import has_effect
from autograd.core.types import Array, NDArray
from autograd.kernels import backend
from autograd.ops.families import linear

# The launchers of Hydra, Open MPI, Slurm, MVAPICH and Cray set these environment variables.
_SIZE_NAMES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "MV2_COMM_WORLD_SIZE")
_RANK_NAMES = ("PMI_RANK", "PMI_ID", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE")
# A rank sets this to "RANK SIZE", so that the processes that it starts do not join as that rank.
_PARENT = "_AUTOGRAD_PARENT_RANK"
_LEAVING = ["the end of its script"]
_CHUNK = 2**30  # A message has at most this many elements, since before MPI 4 a count is an int.


class _Job:
    """This process's membership of an MPI job with several ranks."""

    def __init__(self, mpi: ModuleType) -> None:
        self.mpi = mpi
        self.comm = mpi.COMM_WORLD.Dup()  # A duplicate keeps our messages apart from the user's.
        self.pid = os.getpid()  # A forked child inherits this object, but is not in the job.
        self.calls = 0
        self.broken = False  # Whether another rank has reached the end of its script.
        self.previous_hook, sys.excepthook = sys.excepthook, self.abort
        atexit.register(self.leave)

    def is_running(self) -> bool:
        return os.getpid() == self.pid and not self.mpi.Is_finalized()

    def abort(
        self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        """Report an uncaught exception, and end every rank so that none waits for this one."""
        try:
            if self.is_running():
                print(f"rank {RANK} of {SIZE} failed, so the job ends:", file=sys.stderr)
            self.previous_hook(kind, error, traceback)
            sys.stderr.flush()
            sys.stdout.flush()
        finally:
            if self.is_running():
                time.sleep(0.2)  # The launcher drops any output that it has not passed on yet.
                self.mpi.COMM_WORLD.Abort(1)

    def leave(self) -> None:
        """Tell the other ranks that this one has reached the end of its script."""
        if self.is_running() and not self.broken:
            self.disagreement(_LEAVING)  # A rank that is still running reports any mismatch.

    def disagreement(self, lines: Sequence[str]) -> str | None:
        """Compare `lines` among all ranks, and describe the first difference if there is one."""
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
        """Raise an error unless every rank is making the call that `lines` describe."""
        has_effect("it communicates with other ranks")
        if self.broken:
            raise RuntimeError("another rank has ended, so this one cannot communicate any more")
        if (found := self.disagreement(lines)) is not None:
            raise (RuntimeError if self.broken else ValueError)(
                f"the ranks disagree: {found}. Every rank must make the same calls, in the same "
                "order, with the same shapes and dtypes."
            )


# This script runs in its own process, because MPI's start-up holds the interpreter's lock.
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


def _start_mpi() -> ModuleType:
    """Import `mpi4py.MPI`, under a watchdog that ends this process if the import takes too long.

    The import waits for all ranks, and not every launcher notices a rank that has already ended.
    """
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


def _join() -> tuple[int, int, _Job | None]:
    """This process's rank, the number of ranks, and the job if this process can communicate.

    A script that runs alone neither needs MPI nor pays for starting it.
    """
    if _PARENT in os.environ:
        rank, size = map(int, os.environ[_PARENT].split())
        return rank, size, None
    promised = next((int(os.environ[name]) for name in _SIZE_NAMES if name in os.environ), None)
    launched = any(name in os.environ for name in _RANK_NAMES) if promised is None else promised > 1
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


def _joined_job() -> _Job:
    """The job, or an error if this process is only the child of a rank."""
    if _job is None or _job.pid != os.getpid():
        raise RuntimeError(
            f"this process was started by rank {RANK}, so it is not in the MPI job and cannot "
            "communicate: return the values to that rank, and make the call there"
        )
    return _job


def begin(lines: Sequence[str]) -> str:
    """Check that all ranks make the call that `lines` describe, and return a name for it."""
    job = _joined_job()
    job.agree(lines)
    job.calls += 1
    return f"call {job.calls}"


def describe(x: Array) -> str:
    return f"shape {x.shape} and {x.dtype}"


@functools.cache
def _is_cuda_aware() -> bool:
    """Whether MPI says that it can read GPU memory. A wrong guess would be a crash."""
    if (choice := os.environ.get("AUTOGRAD_CUDA_AWARE_MPI")) is not None:
        return choice == "1"
    # Looking a symbol up in the extension also searches the libraries that it links to.
    library = ctypes.CDLL(_joined_job().mpi.__file__)
    query = getattr(library, "MPIX_Query_cuda_support", None)
    return bool(query and query())


def _buffer(x: NDArray, dtype: DTypeLike) -> NDArray:
    """A flat copy of `x` that MPI can read and write."""
    if not backend.on_device(x):
        return np.array(x, dtype, order="C").reshape(-1)
    with backend.at(x):
        copy: Any = x.astype(dtype, order="C").reshape(-1)  # It is CuPy's, which has no stubs.
        if not _is_cuda_aware():
            return copy.get()
        backend.namespace(x).cuda.get_current_stream().synchronize()  # MPI ignores streams.
        return copy


def _chunks(flat: NDArray) -> list[NDArray]:
    return [flat[start : start + _CHUNK] for start in range(0, flat.size, _CHUNK)]


def _summed(x: NDArray, name: str) -> NDArray:
    job = _joined_job()
    job.agree([f"{name}, a sum of {describe(x)}"])
    flat = _buffer(x, np.float32 if x.dtype == np.float16 else x.dtype)  # MPI has no float16.
    for chunk in _chunks(flat):
        job.comm.Allreduce(job.mpi.IN_PLACE, chunk, job.mpi.SUM)
    return backend.beside(flat.astype(x.dtype, copy=False).reshape(x.shape), x)


def _gathered(x: NDArray, name: str) -> NDArray:
    job = _joined_job()
    job.agree([f"{name}, a gathering of {describe(x)}"])
    flat = _buffer(x, x.dtype)
    out = backend.zeros((SIZE, flat.size), x.dtype, flat)
    if backend.on_device(out):
        out.device.synchronize()  # type: ignore[attr-defined]
    job.comm.Allgather(flat.view(np.uint8), out.view(np.uint8))
    return backend.beside(out.reshape(SIZE, *x.shape), x)


def broadcast(x: NDArray, root: int) -> NDArray:
    """The `x` of rank `root`. The caller must have checked this call with `begin`."""
    job, flat = _joined_job(), _buffer(x, x.dtype)
    for chunk in _chunks(flat.view(np.uint8)):
        job.comm.Bcast(chunk, root)
    return flat.reshape(x.shape)


def _backward(g: Array, name: str, live: Array | None) -> Array:
    """Sum the gradient over the ranks.

    Naming `live` stops the engine from passing this rank's mask on, which would be wrong: another
    rank may have used an element that this one discarded.
    """
    return summed(g, f"the gradient of {name}")


# These ops are internal, since they mean nothing in a single process. `name` identifies the call,
# so that the ranks cannot confuse two calls with the same shape.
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
