"""NumPy's behaviour on a GPU, where CuPy lacks it or has another. Host arrays go to NumPy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import backend
from .backend import Array, on_device


def _in_place_of(function: Callable[..., Any]) -> Callable[[Any], Callable[..., Any]]:
    def choose(on_gpu: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def either(x: Any, *rest: Any) -> Any:
            if type(x) is np.ndarray or not any(map(on_device, (x, *rest))):
                return function(x, *rest)
            return on_gpu(x, *rest)

        return either

    return choose


def _by_way_of_the_host(function: Callable[..., Any]) -> Callable[..., Any]:
    """For results whose dtype or shape depends on the values, so that there is a wait anyway."""

    def fetched(x: Any) -> Any:
        if isinstance(x, list | tuple):
            return type(x)(map(fetched, x))
        return x.get()[()] if on_device(x) else x

    def on_gpu(x: Array, *rest: Any) -> Any:
        found = function(*map(fetched, (x, *rest)))
        if isinstance(found, tuple):
            return tuple(backend.beside(y, x) for y in found)
        return backend.beside(found, x)

    return _in_place_of(function)(on_gpu)


eig = _by_way_of_the_host(np.linalg.eig)
eigvals = _by_way_of_the_host(np.linalg.eigvals)
histogram_bin_edges = _by_way_of_the_host(np.histogram_bin_edges)
roots = _by_way_of_the_host(np.roots)


@_in_place_of(np.clip)
def clip(x: Array, low: Array, high: Array) -> Array:
    dtype = np.result_type(getattr(x, "dtype", type(x)), low, high)  # `x` is never weak
    return np.minimum(np.maximum(x, low, dtype=dtype), high, dtype=dtype)


@_in_place_of(np.spacing)
def spacing(x: Array) -> Array:
    x = x if x.dtype.kind == "f" else x.astype(np.result_type(x, np.float16))
    return np.nextafter(x, np.where(x < 0, -np.inf, np.inf).astype(x.dtype)) - x


@_in_place_of(np.interp)
def interp(x: Array, xp: Array, fp: Array) -> Array:
    return np.interp(*[y if y.flags.c_contiguous else y.copy() for y in (x, xp, fp)])


@_in_place_of(np.linalg.solve)
def solve(a: Array, b: Array) -> Array:
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return np.linalg.solve(*[np.broadcast_to(x, (*stack, *x.shape[-2:])) for x in (a, b)])


@_in_place_of(np.linalg.pinv)
def pinv(a: Array) -> Array:
    """CuPy's waits to count the singular values that it drops."""
    if not a.size:
        return np.linalg.pinv(a)
    u, s, vh = np.linalg.svd(a.conj(), False)
    inverse = np.where(s > 1e-15 * s.max(axis=-1, keepdims=True), 1 / s, 0)
    return vh.swapaxes(-1, -2) @ (inverse[..., None] * u.swapaxes(-1, -2))


@_in_place_of(np.linalg.cholesky)
def cholesky(a: Array) -> Array:
    """NaN for a matrix that is not positive definite. CuPy would return the unfinished factor."""
    factor = np.linalg.cholesky(a)
    finished: Array = (factor.diagonal(0, -2, -1).real > 0).all(axis=-1)
    return np.where(finished[..., None, None], factor, factor.dtype.type(np.nan))


@_in_place_of(lambda x, name, axes, keepdims: getattr(np, name)(x, axis=axes, keepdims=keepdims))
def extreme_number(x: Array, name: str, axes: Any, keepdims: bool) -> Array:
    """`nanmax` or `nanmin`, which in CuPy wait to learn whether to warn."""
    if x.dtype.kind != "f":
        return getattr(x, name[3:])(axis=axes, keepdims=keepdims)
    missing, loser = np.isnan(x), x.dtype.type(np.inf if name == "nanmin" else -np.inf)
    found = getattr(np.where(missing, loser, x), name[3:])(axis=axes, keepdims=keepdims)
    return np.where(missing.all(axis=axes, keepdims=keepdims), x.dtype.type(np.nan), found)


def extreme_at(name: str, x: Array, key: Any, value: Array) -> None:
    """`maximum.at` or `minimum.at`. CuPy's take few types, and need not keep a NaN."""
    at = getattr(backend.namespace(x), name).at
    if not on_device(x):
        at(x, key, value)
        return
    value = (value if on_device(value) else backend.beside(np.asarray(value), x)).astype(x.dtype)
    if x.dtype.kind in "fc":
        wide, nans = x.astype(np.result_type(x, np.float32)), np.isnan(x)
        at(wide, key, value)
        backend.add_at(nans, key, np.isnan(value))
        x[...] = np.where(nans, x.dtype.type(np.nan), wide)
    else:  # with its sign bit flipped, a signed number keeps its order as an unsigned one
        flip = np.uint64(2**63 * (x.dtype.kind == "i"))
        wide = x.astype(np.uint64) ^ flip
        at(wide, key, value.astype(np.uint64) ^ flip)
        x[...] = (wide ^ flip).astype(x.dtype)
