"""Loads `executor.c` and the generated kernels into this process, and finds NumPy's BLAS."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..linalg import lapack
from ..plan import Symbol
from . import c_source, toolchain
from .c_source import Kernel

Code: TypeAlias = Kernel | Symbol | str
MAX_THREADS = 64
# With fewer kernels each, another compiler process costs more than it saves.
_KERNELS_PER_COMPILER = 4
# The address of each kernel. It stays valid, because ctypes never unloads a library.
_loaded: dict[Kernel, int] = {}
_libraries: dict[str, ctypes.CDLL] = {}  # Those of subroutines, by their source.
_HOLDERS = (ctypes.c_int * 3)()  # The `Holders` of `blas.h`.


class Blas(NamedTuple):
    """The entry points of a BLAS library."""

    # The addresses of gemm and gemv in both precisions, and then of the functions that get and set
    # the number of threads. Those last two may be 0.
    functions: list[int]
    is_wide: bool  # Whether its integers have 64 bits.

    @property
    def words(self) -> "ctypes.Array[ctypes.c_int64]":
        """What `use_blas` of `blas.h` takes."""
        return (ctypes.c_int64 * 8)(*self.functions, ctypes.addressof(_HOLDERS), self.is_wide)

    @property
    def can_be_divided(self) -> bool:
        """Whether BLAS can be kept to one thread, so that our pool can divide its products."""
        return bool(self.functions[-1])


def address_of(function: Any) -> int:
    """The address of a ctypes function, or 0 for None."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@functools.cache
def blas() -> Blas | None:
    """The BLAS that NumPy is linked to, if it goes by a name that we know."""
    products = [f"cblas_{kind}{routine}" for routine in ("gemm", "gemv") for kind in "sd"]
    found = lapack.find(products, ["openblas_get_num_threads", "openblas_set_num_threads"])
    if found is None:
        return None
    addresses = list(map(address_of, found.functions))
    return Blas(addresses if all(addresses) else [*addresses[:4], 0, 0], found.is_wide)


def processors() -> int:
    known = hasattr(os, "sched_getaffinity")
    return len(os.sched_getaffinity(0)) if known else os.cpu_count() or 1


def thread_count() -> int:
    """The number of threads for a loop: OMP_NUM_THREADS, or else one for each processor."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(asked) if asked.isdecimal() and int(asked) else processors(), MAX_THREADS)


@functools.cache
def executor() -> ctypes.CDLL:
    """The library made from `executor.c`, ready to run tables."""
    text = "\n".join(map(c_source.resource, ("threads.h", "blas.h", "executor.c")))
    library = toolchain.load(text, ["-pthread"])
    library.configure.argtypes = ctypes.c_longlong, ctypes.c_longlong, ctypes.c_void_p
    library.address.argtypes = ctypes.py_object, ctypes.c_longlong
    library.run.argtypes = ctypes.c_void_p, ctypes.py_object
    library.repeat.argtypes = *library.run.argtypes, ctypes.c_longlong, ctypes.c_void_p
    library.repeat.restype = ctypes.c_longlong
    library.address.restype, library.run.restype = ctypes.c_void_p, ctypes.c_longlong
    found = blas() or Blas([0] * 6, False)
    library.configure(tuple.__basicsize__, object.__basicsize__, found.words)
    probe = np.empty(1)
    if sys.implementation.name != "cpython" or library.address((probe,), 0) != probe.ctypes.data:
        raise toolchain.Unavailable(
            "this Python lays its objects out in an unknown way: use CPython"
        )
    return library


def _load(kernels: Sequence[Kernel]) -> None:
    library = toolchain.load(c_source.source(kernels), *c_source.link_choices(kernels))
    _loaded.update({kernel: address_of(library[f"k{k}"]) for k, kernel in enumerate(kernels)})


def _load_subroutines(source: str) -> None:
    _libraries[source] = toolchain.load(source, ["-lm"])


def _side_by_side(jobs: Sequence[Callable[[], object]]) -> None:
    """Run `jobs` in parallel, and wait for all of them."""
    with ThreadPoolExecutor(len(jobs)) as pool:

        def start(job: Callable[[], object]) -> Callable[[], object]:
            try:
                return pool.submit(job).result
            # No thread can be started, as happens after the main one has ended.
            except RuntimeError:
                return job

        for finish in [jobs[0], *map(start, jobs[1:])]:
            finish()


def addresses(wanted: Collection[Code]) -> dict[Code, int]:
    """The address of each kernel, after compiling those that are new.

    A string names a function of `executor.c`. Which kernels are compiled together depends on
    `wanted` alone, so another process finds the same libraries in the cache, whatever it has
    loaded.
    """
    kernels = [kernel for kernel in wanted if isinstance(kernel, Kernel)]
    count = max(1, min(processors(), 8, len(kernels) // _KERNELS_PER_COMPILER))
    units = [unit for k in range(count) if not _loaded.keys() >= set(unit := kernels[k::count])]
    jobs: list[Callable[[], object]] = [functools.partial(_load, unit) for unit in units]
    sources = {each.source for each in wanted if isinstance(each, Symbol)}.difference(_libraries)
    jobs += [functools.partial(_load_subroutines, source) for source in sources]
    if not executor.cache_info().currsize:
        jobs.append(executor)
    if jobs:
        _side_by_side(jobs)
    return {each: _address(each) for each in wanted}


def is_loaded(code: Code) -> bool:
    if isinstance(code, Symbol):
        return code.source in _libraries
    return bool(executor.cache_info().currsize) if isinstance(code, str) else code in _loaded


def _address(code: Code) -> int:
    if isinstance(code, Kernel):
        return _loaded[code]
    if isinstance(code, Symbol):
        return address_of(_libraries[code.source][code.name])
    return address_of(executor()[code])
