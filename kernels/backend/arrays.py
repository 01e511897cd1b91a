"""Creates, copies and compares plain arrays, on whichever device they are."""

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .devices import at, beside, device_of, is_array, namespace, on_device, on_host
from .types import NDArray, Shape

_WRITEABLE = 0x0400  # This is NPY_ARRAY_WRITEABLE of NumPy's C API.


def full(shape: Shape, fill: object, dtype: DTypeLike, like: object) -> NDArray:
    """A new array on the device of `like`."""
    if on_device(like):
        with at(like):
            return namespace(like).full(shape, fill, dtype)
    out = np.empty(shape, dtype)
    out[...] = fill
    return out


def zeros(shape: Shape, dtype: DTypeLike, like: object) -> NDArray:
    return full(shape, 0, dtype, like) if on_device(like) else np.zeros(shape, dtype)


def repeats(shape: Shape, strides: Sequence[int]) -> bool:
    """Whether this is the layout of a broadcast. An axis of length one may have any stride."""
    return 0 in strides and any(n > 1 and not step for n, step in zip(shape, strides, strict=True))


def without_repeats(x: NDArray) -> NDArray:
    """A view of `x` in which each broadcast axis, whose stride is 0, has length one."""
    return x[(*[slice(None) if step else slice(1) for step in x.strides], ...)]


def _span(x: NDArray) -> int:
    """The length in bytes of the range of memory that `x` lies in. `x` must not be empty."""
    extents = [(n - 1) * abs(step) for n, step in zip(x.shape, x.strides, strict=True)]
    return int(sum(extents) + x.itemsize)


def footprint(x: NDArray) -> int:
    """The bytes needed to store `x`. For a broadcast or a sliding window, it is below `nbytes`."""
    if x.flags.forc:
        return int(x.nbytes)
    return min(int(without_repeats(x).nbytes), _span(x))


def compact_copy(x: NDArray) -> NDArray:
    """A copy that takes only about `footprint(x)` bytes.

    Elements that share memory in `x` share it in the copy too, so the copy must not be written to.
    """
    if not is_array(x) or x.flags.forc:
        return copy(x)
    core = without_repeats(x)
    if core.shape != x.shape:
        return np.broadcast_to(compact_copy(core), x.shape)
    if _span(x) >= x.nbytes:
        return copy(x)
    with at(x):
        xp = namespace(x)
        memory = xp.empty(_span(x) // x.itemsize + 1, x.dtype)
        forwards = xp.lib.stride_tricks.as_strided(memory, x.shape, tuple(map(abs, x.strides)))
        out = forwards[tuple(slice(None, None, -1 if n < 0 else 1) for n in x.strides)]
        out[...] = x
    return out


def copy(x: NDArray) -> NDArray:
    """A writable copy that keeps the order of axes in memory, unless `x` is a broadcast."""
    is_broadcast = 0 in x.strides and repeats(x.shape, x.strides)
    if type(x) is np.ndarray:
        return x.copy("C" if is_broadcast else "K")
    with at(x):
        return x.copy("C" if is_broadcast else "K")


def read_only(x: NDArray) -> NDArray:
    """A read-only view of `x`. CuPy has no read-only flag, so an array on a GPU is copied."""
    if type(x) is not np.ndarray:
        return copy(x) if on_device(x) else x
    guarded = x.view()
    guarded.flags.writeable = False
    return guarded


def snapshot(x: NDArray) -> NDArray:
    """A copy that is broadcast along the same axes as `x`, to save memory.

    If `x` is on the host and all its elements are the same, the copy stores only one of them.
    """
    if not x.size:
        return copy(x)
    core = without_repeats(x)
    if on_host(core) and same_bytes(core.flat[-1], core.flat[0]):
        first = np.full((1,) * x.ndim, core.flat[0])
        core = first if same_bytes(core, np.broadcast_to(first, core.shape)) else core
    return copy(core) if core.shape == x.shape else np.broadcast_to(copy(core), x.shape)


def same_bytes(x: NDArray, y: NDArray) -> bool:
    """Whether two arrays are identical bit for bit. On a GPU, the host waits for the answer."""
    if x.shape != y.shape or x.dtype != y.dtype or on_device(x) != on_device(y):
        return False
    if on_device(x):
        with at(x):
            return device_of(x) == device_of(y) and bool((as_bytes(x) == as_bytes(y)).all())
    if x.nbytes < 4096 or x.itemsize not in (1, 2, 4, 8):
        return bool(x.tobytes() == y.tobytes())
    return bool((x.view(f"u{x.itemsize}") == y.view(f"u{x.itemsize}")).all())


def checksum(x: NDArray) -> int:
    """The CRC-32 of the elements of a host array, in C order. Checkpoints store it."""
    return zlib.crc32(np.ascontiguousarray(x).reshape(-1).view(np.uint8).data)


def as_bytes(x: NDArray) -> NDArray:
    return (x if x.flags.c_contiguous else x.copy()).reshape(-1).view(np.uint8)


def overlap(x: NDArray, y: NDArray) -> bool:
    """Whether two arrays may have memory in common."""
    return on_device(x) == on_device(y) and bool(namespace(x).may_share_memory(x, y))


def owns_memory(x: NDArray) -> bool:
    return type(x) is np.ndarray and x.flags.owndata and x.flags.writeable


def is_writable(x: NDArray) -> bool:
    # Reading `flags.writeable` would warn for a result of `np.broadcast_arrays`.
    return type(x) is not np.ndarray or bool(x.flags.num & _WRITEABLE)


def add_at(x: NDArray, key: Any, value: NDArray) -> None:
    """`x[key] += value`, with repeated indices adding up."""
    if not on_device(x) or x.dtype.char in "iILefd":  # CuPy adds these types atomically.
        namespace(x).add.at(x, key, value)
        return
    value = (value if on_device(value) else beside(np.asarray(value), x)).astype(x.dtype)
    if x.dtype.kind == "c":
        add_at(x.real, key, value.real)
        add_at(x.imag, key, value.imag)
        return
    sums = zeros(x.shape, np.uint64, x)  # These wrap around as narrower and signed integers do.
    add_at(sums, key, value.astype(np.uint64))
    x += sums.astype(x.dtype)


def surely_finite(x: object) -> bool:
    """Whether `x` is known to be finite.

    False may mean unknown. It is the answer for a Tensor, for an array on a GPU, where the host
    would have to wait, and for a small array whose sum of squares overflows.
    """
    if not on_host(x):
        return False
    if x.flags.c_contiguous and x.size < 8192:  # Above this, BLAS would wake its threads.
        return math.isfinite(abs(np.vdot(x, x)))
    return bool(np.isfinite(x).all())


def surely_all(mask: NDArray) -> bool:
    """Whether every element is known to be set. It is False for a Tensor or an array on a GPU."""
    if type(mask) is np.ndarray and mask.size <= 8192 and mask.itemsize == 1:
        return 0 not in mask.tobytes()  # This is quicker than a NumPy call.
    return on_host(mask) and bool(np.count_nonzero(mask) == mask.size)
