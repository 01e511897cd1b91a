"""Tells which device an array is on, and moves arrays between devices.

`np.*` functions reach CuPy by NumPy's own dispatch. Creation, placement and anything that would
make the host wait for the device do not, so they go through this package.
"""

import contextlib
import functools
import importlib
import inspect
import sys
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, TypeGuard, TypeVar, cast

import numpy as np

from .types import NDArray

T = TypeVar("T")
_HOST = (np.ndarray, np.generic)
_OLDEST_CUPY = 14
_NOWHERE = contextlib.nullcontext()


def gpu_in_use() -> bool:
    """Whether any array can be on a GPU. While it is False, nothing needs to ask for a device."""
    return "cupy" in sys.modules


def on_host(x: object) -> TypeGuard[NDArray]:
    return isinstance(x, _HOST)


def on_device(x: object) -> TypeGuard[NDArray]:
    # An array of CuPy's cannot exist before CuPy is imported, so this never imports it.
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(x, cupy.ndarray)


def is_array(x: object) -> TypeGuard[NDArray]:
    return isinstance(x, _HOST) or on_device(x)


def is_buffer(x: object) -> TypeGuard[NDArray]:
    """Whether `x` is an array whose owner could write to it, which a NumPy scalar is not."""
    return type(x) is np.ndarray or on_device(x)


def is_device_ufunc(x: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(x, cupy.ufunc)


def is_device_function(x: object) -> bool:
    """Whether `x` is one of the ufuncs or functions that `cupy` itself exports."""
    exported = getattr(sys.modules.get("cupy"), str(getattr(x, "__name__", "")), None)
    return is_device_ufunc(x) or (inspect.isfunction(x) and exported is x)


def namespace(*arrays: object) -> Any:
    """`cupy` if any of `arrays` is on a GPU, else `numpy`."""
    if "cupy" in sys.modules and any(map(on_device, arrays)):
        return sys.modules["cupy"]
    return np


def device_of(x: NDArray) -> str:
    if not on_device(x):
        return "cpu"
    _check_version(sys.modules["cupy"].__version__)  # Every op on a GPU comes by here.
    return f"cuda:{_device(x).id}"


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
        return cast(Any, x).get() if on_device(x) else x.copy()
    with using(full_name(device)):
        cupy = sys.modules["cupy"]
        # One number goes as a kernel's argument, which is cheaper than a transfer.
        return cupy.array(x) if x.shape or on_device(x) else cupy.full((), x[()], x.dtype)


def to_host(x: T) -> T:
    """`x` itself, unless it is an array on a GPU. Then it is fetched, for which the host waits."""
    return cast(Any, x).get() if on_device(x) else x


def beside(x: NDArray, like: object) -> NDArray:
    """The host array `x`, on the device of `like`."""
    return to_device(x, device_of(like)) if on_device(like) and not on_device(x) else x


def full_name(device: str) -> str:
    """`device` as "cpu" or "cuda:N", where "cuda" means the current GPU. The device must exist."""
    if device == "cpu":
        return device
    if isinstance(device, type | np.dtype):
        raise ValueError(
            f"{device!r} is not a device: to choose a dtype, call .astype of an array, or pass "
            "dtype= to a layer"
        )
    kind, colon, number = str(device).partition(":")
    if kind != "cuda" or (colon and not number.isdigit()):
        raise ValueError(f"unknown device {device!r}: use 'cpu', 'cuda' or 'cuda:N'")
    cuda = _cupy().cuda
    if number and int(number) >= (count := cuda.runtime.getDeviceCount()):
        raise ValueError(f"there is no {device!r}: CuPy sees {count} GPUs, numbered from 0")
    return f"cuda:{int(number) if number else cuda.Device().id}"


def using(device: str) -> AbstractContextManager[object]:
    """A context in which `device`, a result of `full_name`, is CuPy's current device."""
    return _NOWHERE if device == "cpu" else sys.modules["cupy"].cuda.Device(int(device[5:]))


def at(x: object) -> AbstractContextManager[object]:
    """A context in which the GPU of `x` is CuPy's current device. On the host it does nothing."""
    return _device(x) if on_device(x) else _NOWHERE


def _cupy() -> ModuleType:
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


def _device(x: Any) -> Any:
    """CuPy's object for the GPU that `x` is on."""
    return x.device
