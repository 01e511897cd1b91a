"""What differs between NumPy and CuPy, chosen by the operand.

`np.*` functions reach CuPy by NumPy's own dispatch. Creation, placement and anything that would
make the host wait for the device do not, so they go through here.
"""

import importlib
import math
import sys
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

_HOST = (np.ndarray, np.generic)
_SAMPLES = 127

# A backward pass frees tens of megabytes, which glibc would hand back to the system, only to fault
# them in again at the next call. It keeps up to twice the largest block that it has seen freed
# (32 MiB at most), so show it one. The pages are never touched, and no setting is changed.
np.empty(2**25 - 2**16, np.int8)


def on_host(x: object) -> bool:
    return isinstance(x, _HOST)


def on_device(x: object) -> bool:
    # An array of CuPy's cannot exist before CuPy is imported, so this never imports it.
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(x, cupy.ndarray)


def is_array(x: object) -> bool:
    return isinstance(x, _HOST) or on_device(x)


def namespace(*arrays: object) -> Any:
    """`cupy` if any of `arrays` is on a GPU, else `numpy`."""
    if "cupy" in sys.modules and any(map(on_device, arrays)):
        return sys.modules["cupy"]
    return np


def device_of(x: Array) -> str:
    return f"cuda:{x.device.id}" if on_device(x) else "cpu"


def to_device(x: Array, device: str) -> Array:
    """A copy of `x` on "cpu", "cuda" (the current GPU) or "cuda:N"."""
    if device == "cpu":
        return x.get() if on_device(x) else x.copy()
    kind, colon, number = str(device).partition(":")
    if kind != "cuda" or (colon and not number.isdigit()):
        raise ValueError(f"unknown device {device!r}: use 'cpu', 'cuda' or 'cuda:N'")
    cupy = _cupy()
    with cupy.cuda.Device(int(number) if number else None):
        return cupy.array(x)


def _cupy() -> Any:
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise ImportError(
            "'cuda' needs CuPy: pip install cupy-cuda12x or cupy-cuda13x, to match your CUDA"
        ) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise RuntimeError(
            f"CuPy finds no usable GPU ({error}): install NVIDIA's driver, or stay on 'cpu'"
        ) from error
    return cupy


def full(shape: Shape, fill: Any, dtype: Any, like: object) -> Array:
    """A new array in the place where `like` is."""
    if on_device(like):
        with like.device:  # type: ignore[attr-defined]
            return namespace(like).full(shape, fill, dtype)
    out = np.empty(shape, dtype)
    out[...] = fill
    return out


def zeros(shape: Shape, dtype: Any, like: object) -> Array:
    return full(shape, 0, dtype, like) if on_device(like) else np.zeros(shape, dtype)


def beside(x: Array, like: object) -> Array:
    """The host array `x`, in the place where `like` is."""
    return to_device(x, device_of(like)) if on_device(like) and not on_device(x) else x


def copy(x: Array) -> Array:
    """A writable copy that keeps the order of axes in memory, unless `x` is a broadcast."""
    return x.copy("C" if 0 in x.strides else "K")


def read_only(x: Array) -> Array:
    """`x` for code that must not change it. CuPy has no such flag, so it gets a copy."""
    if type(x) is not np.ndarray:
        return x.copy() if on_device(x) else x
    guarded = x.view()
    guarded.flags.writeable = False
    return guarded


def snapshot(x: Array) -> Array:
    """A copy that repeats along the same axes as `x`, or along all of them if it has one value."""
    if not x.size:
        return x.copy()
    core = x[(*[slice(None) if step else slice(1) for step in x.strides], ...)]
    if on_host(core) and same_bytes(core.flat[-1], core.flat[0]):
        first = np.full((1,) * x.ndim, core.flat[0])
        core = first if same_bytes(core, np.broadcast_to(first, core.shape)) else core
    return core.copy("K") if core.shape == x.shape else np.broadcast_to(core.copy(), x.shape)


def same_bytes(x: Array, y: Array) -> bool:
    """Whether two arrays are the same, to the sign of a zero. On a GPU it waits for the device."""
    if x.shape != y.shape or x.dtype != y.dtype or on_device(x) != on_device(y):
        return False
    if on_device(x):
        return bool((x.ravel().view(np.uint8) == y.ravel().view(np.uint8)).all())
    if x.nbytes < 4096 or x.itemsize not in (1, 2, 4, 8):
        return bool(x.tobytes() == y.tobytes())
    return bool((x.view(f"u{x.itemsize}") == y.view(f"u{x.itemsize}")).all())


def overlap(x: Array, y: Array) -> bool:
    """Whether two arrays may have memory in common."""
    return on_device(x) == on_device(y) and bool(namespace(x).may_share_memory(x, y))


def owns_memory(x: Array) -> bool:
    return type(x) is np.ndarray and x.flags.owndata and x.flags.writeable


def is_writable(x: Array) -> bool:
    return type(x) is not np.ndarray or x.flags.writeable


def add_at(x: Array, key: Any, value: Array) -> None:
    """`x[key] += value`, with repeated indices adding up."""
    if x.dtype == bool:
        hits = zeros(x.shape, np.int32, x) if on_device(x) else None
        if hits is not None:  # CuPy's `add.at` has no boolean loop
            add_at(hits, key, beside(np.asarray(value), x) if on_host(value) else value)
            x |= hits != 0
            return
    namespace(x).add.at(x, key, value)


def surely_finite(x: Array) -> bool:
    """True only if `x` is finite and finding out makes nobody wait for a device."""
    if not on_host(x):
        return False
    if x.flags.c_contiguous and x.size < 8192:  # above this BLAS would wake its threads
        return math.isfinite(abs(np.vdot(x, x)))
    return bool(np.isfinite(x).all())


def surely_all(mask: Array) -> bool:
    """True only if every element is set and finding out makes nobody wait for a device."""
    if type(mask) is np.ndarray and mask.size <= 8192 and mask.itemsize == 1:
        return 0 not in mask.tobytes()  # quicker than a NumPy call
    return isinstance(mask, _HOST) and bool(np.count_nonzero(mask) == mask.size)


def sample(x: Array) -> bytes:
    """The bytes of about a hundred elements, spread over a non-empty array."""
    step = x.size // _SAMPLES | 1
    if on_device(x):
        return bytes(x.ravel()[::step].tobytes())
    flat = x.reshape(-1) if x.flags.c_contiguous else x.flat
    return bytes(flat[::step].tobytes() + flat[x.size - 1].tobytes())
