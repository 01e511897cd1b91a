"""Keeps the memory of large arrays between the calls of a transform.

A gradient call frees its whole tape at the end. The C library then hands that memory back to the
system, and the next call takes a page fault for each page of it, which can triple its time. So
while a transform runs, NumPy allocates through `c/pool.c`, which keeps up to `LIMIT` bytes of freed
blocks. NumPy chooses its allocator per context (NEP 49), so the rest of the process is unaffected.

The pool is loaded only once a program has shown that it works on large arrays. Without a C
compiler there is none, and the results are the same.
"""

import contextlib
import contextvars
import ctypes
import functools
import importlib
import os
from typing import NamedTuple

from . import c_source, toolchain

# The pool keeps blocks of `SMALLEST` to `LARGEST` bytes, and `LIMIT` bytes in all.
SMALLEST = 64 * 2**10  # The C library recycles smaller blocks well.
LARGEST = 32 * 2**20
LIMIT = 128 * 2**20
_SET_HANDLER = 304  # The position of `PyDataMem_SetHandler` in NumPy's C API, which is stable.


class Pool(NamedTuple):
    """Switches NumPy between two handlers, which is NEP 49's word for sets of memory functions."""

    allocator: contextvars.ContextVar[object]  # The variable in which NumPy finds its handler.
    handler: object  # The pool's handler.
    default: object  # NumPy's own handler.
    library: ctypes.CDLL

    def enter(self) -> None:
        """Allocate from the pool in this context, unless the user has chosen an allocator."""
        if self.allocator.get() is self.default:
            self.allocator.set(self.handler)

    def leave(self, before: contextvars.Context) -> None:
        """Restore the allocator of `before`, a copy of the context that was taken at `enter`."""
        if self.allocator.get() is self.handler:
            self.allocator.set(before.get(self.allocator, self.default))

    def bytes_kept(self) -> int:
        return self.library.bytes_kept()


loaded: Pool | None = None


def load() -> None:
    """Build the pool and set `loaded`, unless there is no C compiler or AUTOGRAD_NATIVE is 0."""
    global loaded
    if os.environ.get("AUTOGRAD_NATIVE") != "0":
        loaded = _build()


@functools.cache
def _build() -> Pool | None:
    sizes = f"#define SMALLEST {SMALLEST}\n#define LARGEST {LARGEST}\n#define LIMIT {LIMIT}\n"
    with contextlib.suppress(toolchain.Unavailable):
        return _connect(toolchain.load(sizes + c_source.resource("pool.c"), quiet=True))
    return None


def _connect(library: ctypes.CDLL) -> Pool:
    """Make a NumPy handler of the C functions in `library`."""
    pointer, obj = ctypes.c_void_p, ctypes.py_object
    unpack = ctypes.PYFUNCTYPE(pointer, obj, pointer)(("PyCapsule_GetPointer", ctypes.pythonapi))
    pack = ctypes.PYFUNCTYPE(obj, pointer, pointer, pointer)(("PyCapsule_New", ctypes.pythonapi))
    api = unpack(importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API, None)
    set_handler = ctypes.PYFUNCTYPE(obj, pointer)(
        ctypes.cast(api, ctypes.POINTER(pointer))[_SET_HANDLER]
    )
    # NumPy does not export the ContextVar that holds its handler. Setting the handler in an empty
    # context reveals the variable as that context's only key, and returns the default handler.
    scratch = contextvars.Context()
    default = scratch.run(set_handler, None)
    (allocator,) = scratch

    name = ctypes.addressof(ctypes.c_char.in_dll(library, "capsule_name"))
    library.wrap.argtypes, library.wrap.restype = (pointer,), pointer
    library.bytes_kept.restype = ctypes.c_size_t
    return Pool(allocator, pack(library.wrap(unpack(default, name)), name, None), default, library)
