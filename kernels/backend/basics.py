"""What differs between NumPy and CuPy, chosen by the operand.

`np.*` functions reach CuPy by NumPy's own dispatch. Creation, placement and anything that would
make the host wait for the device do not, so they go through here.
"""

import contextlib
import functools
import importlib
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeGuard

import numpy as np

from .types import NDArray, Shape

_HOST = (np.ndarray, np.generic)
_SAMPLES = 127
_OLDEST_CUPY = 14
_NOWHERE = contextlib.nullcontext()


def on_host(x: object) -> TypeGuard[NDArray]:
    return isinstance(x, _HOST)


def on_device(x: object) -> TypeGuard[NDArray]:
    # An array of CuPy's cannot exist before CuPy is imported, so this never imports it.
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(x, cupy.ndarray)


def is_array(x: object) -> TypeGuard[NDArray]:
    return isinstance(x, _HOST) or on_device(x)


def is_device_ufunc(x: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(x, cupy.ufunc)


def namespace(*arrays: object) -> Any:
    """`cupy` if any of `arrays` is on a GPU, else `numpy`."""
    if "cupy" in sys.modules and any(map(on_device, arrays)):
        return sys.modules["cupy"]
    return np


def device_of(x: NDArray) -> str:
    if not on_device(x):
        return "cpu"
    _check_version(sys.modules["cupy"].__version__)  # every op on a GPU asks where its operands are
    return f"cuda:{x.device.id}"


@functools.cache
def _check_version(version: str) -> None:
    """An older CuPy follows NumPy 1, in its promotion of dtypes and its complex `sign`."""
    if int(version.partition(".")[0]) < _OLDEST_CUPY:
        raise RuntimeError(
            f"autograd needs CuPy {_OLDEST_CUPY} or later, but this is CuPy {version}, which would "
            "give wrong dtypes and gradients: pip install --upgrade cupy-cuda12x or cupy-cuda13x, "
            "whichever you have"
        )


def to_device(x: NDArray, device: str) -> NDArray:
    """A copy of `x` on "cpu", "cuda" (the current GPU) or "cuda:N"."""
    if device == "cpu":
        return x.get() if on_device(x) else x.copy()
    with using(full_name(device)):
        cupy = sys.modules["cupy"]
        # One number goes as a kernel's argument, which is cheaper than a transfer.
        return cupy.array(x) if x.shape or on_device(x) else cupy.full((), x[()], x.dtype)


def full_name(device: str) -> str:
    """What `device_of` would say of an array on `device`, which must exist."""
    if device == "cpu":
        return device
    kind, colon, number = str(device).partition(":")
    if kind != "cuda" or (colon and not number.isdigit()):
        raise ValueError(f"unknown device {device!r}: use 'cpu', 'cuda' or 'cuda:N'")
    cuda = _cupy().cuda
    if number and int(number) >= (count := cuda.runtime.getDeviceCount()):
        raise ValueError(f"there is no {device!r}: CuPy sees {count} GPUs, numbered from 0")
    return f"cuda:{int(number) if number else cuda.Device().id}"


def using(device: str) -> Any:
    """A context in which CuPy works on `device`, a full name, and on its current stream."""
    return _NOWHERE if device == "cpu" else sys.modules["cupy"].cuda.Device(int(device[5:]))


def at(x: object) -> Any:
    """A context in which CuPy works where `x` is. Without one it works on the current device."""
    return x.device if on_device(x) else _NOWHERE  # type: ignore[attr-defined]


def _cupy() -> Any:
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise ImportError(
            "'cuda' needs CuPy: pip install cupy-cuda12x or cupy-cuda13x, to match your CUDA"
        ) from error
    _check_version(cupy.__version__)
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise RuntimeError(
            f"CuPy finds no usable GPU ({error}): install NVIDIA's driver, or stay on 'cpu'"
        ) from error
    return cupy


def full(shape: Shape, fill: Any, dtype: Any, like: object) -> NDArray:
    """A new array in the place where `like` is."""
    if on_device(like):
        with like.device:  # type: ignore[attr-defined]
            return namespace(like).full(shape, fill, dtype)
    out = np.empty(shape, dtype)
    out[...] = fill
    return out


def zeros(shape: Shape, dtype: Any, like: object) -> NDArray:
    return full(shape, 0, dtype, like) if on_device(like) else np.zeros(shape, dtype)


def beside(x: NDArray, like: object) -> NDArray:
    """The host array `x`, in the place where `like` is."""
    return to_device(x, device_of(like)) if on_device(like) and not on_device(x) else x


def without_repeats(x: NDArray) -> NDArray:
    """A view of `x` in which each axis that it is broadcast along has length one."""
    return x[(*[slice(None) if step else slice(1) for step in x.strides], ...)]


def _span(x: NDArray) -> int:
    """The bytes from the first of the non-empty `x`'s elements in memory to the end of the last."""
    reaches = [(n - 1) * abs(step) for n, step in zip(x.shape, x.strides, strict=True)]
    return int(sum(reaches) + x.itemsize)


def footprint(x: NDArray) -> int:
    """The bytes of its own that `x` has. A broadcast or a sliding window has less than `nbytes`."""
    if x.flags.forc:
        return int(x.nbytes)
    return min(int(without_repeats(x).nbytes), _span(x))


def compact_copy(x: NDArray) -> NDArray:
    """A copy for reading, in `footprint(x)` bytes: it repeats and overlaps where `x` does."""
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
    if type(x) is np.ndarray:
        return x.copy("C" if 0 in x.strides else "K")
    with at(x):
        return x.copy("C" if 0 in x.strides else "K")


def read_only(x: NDArray) -> NDArray:
    """`x` for code that must not change it. CuPy has no such flag, so it gets a copy."""
    if type(x) is not np.ndarray:
        return copy(x) if on_device(x) else x
    guarded = x.view()
    guarded.flags.writeable = False
    return guarded


def snapshot(x: NDArray) -> NDArray:
    """A copy that repeats along the same axes as `x`, or along all of them if it has one value."""
    if not x.size:
        return copy(x)
    core = without_repeats(x)
    if on_host(core) and same_bytes(core.flat[-1], core.flat[0]):
        first = np.full((1,) * x.ndim, core.flat[0])
        core = first if same_bytes(core, np.broadcast_to(first, core.shape)) else core
    return copy(core) if core.shape == x.shape else np.broadcast_to(copy(core), x.shape)


def same_bytes(x: NDArray, y: NDArray) -> bool:
    """Whether two arrays are the same, to the sign of a zero. On a GPU it waits for the device."""
    if x.shape != y.shape or x.dtype != y.dtype or on_device(x) != on_device(y):
        return False
    if on_device(x):
        with x.device:
            return device_of(x) == device_of(y) and bool((_bytes(x) == _bytes(y)).all())
    if x.nbytes < 4096 or x.itemsize not in (1, 2, 4, 8):
        return bool(x.tobytes() == y.tobytes())
    return bool((x.view(f"u{x.itemsize}") == y.view(f"u{x.itemsize}")).all())


def _bytes(x: NDArray) -> NDArray:
    return (x if x.flags.c_contiguous else x.copy()).reshape(-1).view(np.uint8)


def overlap(x: NDArray, y: NDArray) -> bool:
    """Whether two arrays may have memory in common."""
    return on_device(x) == on_device(y) and bool(namespace(x).may_share_memory(x, y))


def owns_memory(x: NDArray) -> bool:
    return type(x) is np.ndarray and x.flags.owndata and x.flags.writeable


def is_writable(x: NDArray) -> bool:
    return type(x) is not np.ndarray or x.flags.writeable


def add_at(x: NDArray, key: Any, value: NDArray) -> None:
    """`x[key] += value`, with repeated indices adding up."""
    if not on_device(x) or x.dtype.char in "iILefd":  # the types that CuPy adds atomically
        namespace(x).add.at(x, key, value)
        return
    value = (value if on_device(value) else beside(np.asarray(value), x)).astype(x.dtype)
    if x.dtype.kind == "c":
        add_at(x.real, key, value.real)
        add_at(x.imag, key, value.imag)
        return
    sums = zeros(x.shape, np.uint64, x)  # which wrap around as the narrower and signed types do
    add_at(sums, key, value.astype(np.uint64))
    x += sums.astype(x.dtype)


def surely_finite(x: NDArray) -> bool:
    """True only if `x` is finite and finding out makes nobody wait for a device."""
    if not on_host(x):
        return False
    if x.flags.c_contiguous and x.size < 8192:  # above this BLAS would wake its threads
        return math.isfinite(abs(np.vdot(x, x)))
    return bool(np.isfinite(x).all())


def surely_all(mask: NDArray) -> bool:
    """True only if every element is set and finding out makes nobody wait for a device."""
    if type(mask) is np.ndarray and mask.size <= 8192 and mask.itemsize == 1:
        return 0 not in mask.tobytes()  # quicker than a NumPy call
    return isinstance(mask, _HOST) and bool(np.count_nonzero(mask) == mask.size)


def sample(x: NDArray) -> bytes:
    """The bytes of about a hundred elements, spread over a non-empty array."""
    if type(x) is np.ndarray and 0 in x.strides:
        x = without_repeats(x)
    step = x.size // _SAMPLES | 1
    if on_device(x):
        return bytes(mark(x).tobytes())
    flat = x.reshape(-1) if x.flags.c_contiguous else x.flat
    return bytes(flat[::step].tobytes() + flat[x.size - 1].tobytes())


def _spread(x: NDArray) -> NDArray:
    """A row with about a hundred of the elements of `x`, which is on the current GPU."""
    if x.flags.c_contiguous or x.flags.f_contiguous:
        flat = (x if x.flags.c_contiguous else x.T).reshape(-1)
        return flat[:: -(x.size // _SAMPLES | 1)].copy()
    per_axis = math.ceil(_SAMPLES ** (1 / x.ndim))
    return x[tuple(slice(None, None, -(n // per_axis | 1)) for n in x.shape)].copy().reshape(-1)


def mark(x: NDArray) -> Any:
    """A `sample` for `changed` to look at later. Of an array on a GPU, it stays there."""
    if not on_device(x):
        return sample(x)
    with x.device:
        return _bytes(_spread(x))


def changed(marked: Sequence[tuple[NDArray, Any]]) -> Iterator[NDArray]:
    """Those of the arrays that no longer match their marks. It waits once for each GPU."""
    groups: dict[str, list[tuple[NDArray, Any]]] = {}
    for x, before in marked:
        if type(before) is not bytes:
            groups.setdefault(device_of(x), []).append((x, before))
        elif sample(x) != before:
            yield x
    for device, pairs in groups.items():
        with using(device):
            old, new = [before for _, before in pairs], [mark(x) for x, _ in pairs]
            same = same_bytes(np.concatenate(old), np.concatenate(new))
        if not same:
            yield from (x for x, before in pairs if not same_bytes(mark(x), before))


class Glimpse:
    """A sample that stays on its GPU. It equals another by its shape; `agree` reads the values."""

    def __init__(self, x: NDArray) -> None:
        self.kind = x.shape, x.dtype, device_of(x)
        with x.device:
            self.values = _spread(x if x.flags.c_contiguous else x.copy())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Glimpse) and self.kind == other.kind

    def differs(self, other: "Glimpse") -> NDArray:
        """Atomic additions land in any order, so two runs on a GPU may round differently."""
        a, b = self.values, other.values
        if a.dtype.kind not in "fc":
            return (a != b).any()
        scale = np.where(np.isfinite(a), abs(a), 0).max() * math.sqrt(np.finfo(a.dtype).eps)
        return (~((a == b) | (abs(a - b) <= scale) | (np.isnan(a) & np.isnan(b)))).any()


def agree(found: Sequence[Any], expected: Sequence[Any]) -> bool:
    """Whether two lists are equal, with their `Glimpse`s close. It waits once for each GPU."""
    if found != expected:
        return False
    flags: dict[str, list[NDArray]] = {}
    for a, b in {id(a): (a, b) for a, b in zip(found, expected, strict=True)}.values():
        if type(a) is Glimpse and a.values.size:
            with a.values.device:
                flags.setdefault(a.kind[2], []).append(a.differs(b))
    for device, each in flags.items():
        with using(device):
            if np.stack(each).any():
                return False
    return True


def gpu_in_use() -> bool:
    """Whether any array can be on a GPU. While it is False, nothing needs to ask for a device."""
    return "cupy" in sys.modules
