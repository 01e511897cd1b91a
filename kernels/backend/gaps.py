"""Versions of the NumPy functions that CuPy lacks, or in which it behaves differently.

Each gives NumPy's behaviour for arrays on a GPU, and calls NumPy itself for arrays on the host.
"""

import functools
import operator
from collections.abc import Callable
from sys import modules
from typing import Any, Literal, TypeAlias

import numpy as np

from .arrays import add_at, zeros
from .devices import beside, is_array, namespace, on_device, to_device
from .types import NDArray, Shape

Routine: TypeAlias = Callable[..., Any]  # It has the signature of one of NumPy's functions.
REPLACED: set[Routine] = set()  # NumPy's functions that must not get a GPU's arrays.


def _gpu_version_of(function: Routine, fast: Routine | None = None) -> Callable[[Routine], Routine]:
    """Use the decorated function for plain arrays on a GPU, and otherwise NumPy's `function`.

    The docstring of each decorated function says how CuPy's own routine falls short.
    `fast` is the Python operator that does the same as `function`.
    """
    REPLACED.add(function)
    usual = fast or function

    def choose(on_gpu: Routine) -> Routine:
        @functools.wraps(function)
        def either(*args: object) -> object:
            if "cupy" in modules and any(map(on_device, args)) and not any(map(_overrides, args)):
                return on_gpu(*args)
            return usual(*args)

        return either

    return choose


def _overrides(x: object) -> bool:
    """Whether `x` handles NumPy's functions itself, as a Tensor does."""
    return hasattr(x, "__array_ufunc__") and not is_array(x)


def _by_way_of_the_host(function: Routine) -> Routine:
    """A version of `function` that copies its operands to the host, and its results back.

    It suits a result whose dtype or shape depends on the values, for which the host waits anyway.
    """

    def fetched(x: object) -> object:
        if isinstance(x, list | tuple):
            return type(x)(map(fetched, x))
        return to_device(x, "cpu")[()] if on_device(x) else x

    def on_gpu(x: NDArray, *rest: object) -> NDArray | tuple[NDArray, ...]:
        found = function(*map(fetched, (x, *rest)))
        if isinstance(found, tuple):
            return tuple(beside(y, x) for y in found)
        return beside(found, x)

    return _gpu_version_of(function)(on_gpu)


eig = _by_way_of_the_host(np.linalg.eig)
eigvals = _by_way_of_the_host(np.linalg.eigvals)
histogram_bin_edges = _by_way_of_the_host(np.histogram_bin_edges)
roots = _by_way_of_the_host(np.roots)


@_gpu_version_of(np.clip)
def clip(x: NDArray, low: NDArray, high: NDArray) -> NDArray:
    # In `np.clip`, `x` does not promote weakly even if it is a Python number.
    dtype = np.result_type(getattr(x, "dtype", type(x)), low, high)
    return np.minimum(np.maximum(x, low, dtype=dtype), high, dtype=dtype)


@_gpu_version_of(np.spacing)
def spacing(x: NDArray) -> NDArray:
    x = x if x.dtype.kind == "f" else x.astype(np.result_type(x, np.float16))
    return np.nextafter(x, np.where(x < 0, -np.inf, np.inf).astype(x.dtype)) - x


@_gpu_version_of(np.sign)
def sign(x: NDArray) -> NDArray:
    """CuPy's gives NaN for a complex infinity, and before 14.2 NaN for 0j and 0 for NaN."""
    if x.dtype.kind != "c":
        return np.where(np.isnan(x), x, np.sign(x)) if x.dtype.kind == "f" else np.sign(x)
    size, on_an_axis = np.where(x == 0, 1, abs(x)), np.isinf(x.real) != np.isinf(x.imag)
    out = zeros(x.shape, x.dtype, x)
    out.real, out.imag = (
        np.where(on_an_axis, np.where(np.isinf(part), np.sign(part), 0), part / size)
        for part in (x.real, x.imag)
    )
    return out


def _truncated_division(x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
    """`fmod(x, y)`, and a mask of its nonzero elements whose sign differs from that of `y`."""
    rest = np.fmod(x, y)
    return rest, (rest != 0) & ((rest < 0) != (y < 0))


@_gpu_version_of(np.remainder, operator.mod)
def remainder(x: NDArray, y: NDArray) -> NDArray:
    """CuPy's is `x - floor(x / y) * y`, which is a whole `y` off if the quotient rounds up."""
    if np.result_type(x, y).kind != "f":
        return x % y
    rest, crossed = _truncated_division(x, y)
    return np.copysign(np.where(crossed, rest + y, rest), y)


@_gpu_version_of(np.floor_divide, operator.floordiv)
def floor_divide(x: NDArray, y: NDArray) -> NDArray:
    """The quotient that goes with `remainder`. CuPy's gives 10 for `1 // 0.1`, and NumPy's 9."""
    dtype = np.result_type(x, y)
    if dtype.kind != "f":
        return x // y
    working = np.promote_types(dtype, np.float32)
    x, y = ((z if on_device(z) else dtype.type(z)).astype(working, copy=False) for z in (x, y))
    rest, crossed = _truncated_division(x, y)
    nearly_whole, plain = (x - rest) / y - crossed, x / y
    below = np.floor(nearly_whole)
    whole = np.copysign(below + (nearly_whole - below > 0.5), plain)
    return np.where(y == 0, plain, whole).astype(dtype, copy=False)


@_gpu_version_of(np.fmod)
def fmod(x: NDArray, y: NDArray) -> NDArray:
    """CuPy's converts integers to `float64`, which holds only 53 bits."""
    if np.result_type(x, y).kind not in "iu":
        return np.fmod(x, y)
    rest = x % y
    return np.where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


@_gpu_version_of(np.fft.irfft)
def irfft(
    x: NDArray, n: int, axis: int, norm: Literal["backward", "ortho", "forward"] | None
) -> NDArray:
    """NumPy ignores the imaginary parts that no real signal has. cuFFT requires them to be zero."""
    if x.dtype.kind == "c":
        x = x.copy()
        imaginary = x.imag.swapaxes(0, axis)
        imaginary[0] = 0
        if n % 2 == 0:
            imaginary[n // 2] = 0
    return np.fft.irfft(x, n, axis, norm)


@_gpu_version_of(np.interp)
def interp(x: NDArray, xp: NDArray, fp: NDArray) -> NDArray:
    """CuPy's takes no strided arrays, and in 14.0 gives NaN on a knot before an infinite value."""
    x, xp, fp = (y if y.flags.c_contiguous else y.copy() for y in (x, xp, fp))
    found, knots = np.interp(x, xp, fp), np.maximum(np.searchsorted(xp, x, "right") - 1, 0)
    return np.where(xp[knots] == x, fp[knots], found)


@_gpu_version_of(np.sort)
def sort(x: NDArray, axis: int, kind: str | None) -> NDArray:
    """CuPy has one algorithm, which is stable, and refuses the names of the others."""
    return np.sort(x, axis)


@_gpu_version_of(np.argsort)
def argsort(x: NDArray, axis: int, kind: str | None) -> NDArray:
    return np.argsort(x, axis)


def _by_sorting(function: Routine, whole: Routine) -> Routine:
    """CuPy's partitions misplace numbers around a NaN, and its `argpartition` waits."""

    def on_gpu(x: NDArray, kth: Shape, axis: int) -> NDArray:
        n = x.shape[axis]
        if x.size and not all(-n <= k < n for k in kth):
            raise ValueError(f"kth={kth} is out of bounds for an axis of length {n}")
        return whole(x, axis)

    return _gpu_version_of(function)(on_gpu)


partition = _by_sorting(np.partition, np.sort)
argpartition = _by_sorting(np.argpartition, np.argsort)


def unique(x: NDArray, axis: int | None, **options: Any) -> tuple[NDArray, ...]:
    """`np.unique` with its indices, inverse and counts."""
    if on_device(x):
        options.pop("sorted", None)  # CuPy has no such keyword, and always sorts.
        if axis is not None:  # CuPy orders slices by their difference, which may overflow.
            return tuple(beside(y, x) for y in unique(to_device(x, "cpu"), axis, **options))
    return tuple(np.unique(x, True, True, True, axis, **options))


@_gpu_version_of(np.bincount)
def bincount(x: NDArray, weights: None, minlength: int) -> NDArray:
    """CuPy 14.0's refuses an empty array."""
    return np.bincount(x, None, minlength) if x.size else zeros((minlength,), np.intp, x)


@_gpu_version_of(np.histogram)
def histogram(x: NDArray, bins: Any, limits: Any, density: None, weights: NDArray) -> Any:
    """CuPy's has no rules for choosing the bins, and widens the dtype of the weights."""
    bins = histogram_bin_edges(x, bins, limits, weights) if isinstance(bins, str) else bins
    counts, edges = np.histogram(x, bins, limits, weights=weights)
    return counts if weights is None else counts.astype(weights.dtype, copy=False), edges


def _in_double(function: Routine, *args: Any) -> Any:
    """Factor in double precision and round the factors, as NumPy does and CuPy does not.

    The thresholds that tell a zero or a repeated value from rounding depend on that.
    """
    found = function(
        *[x.astype(np.result_type(x, np.float64), copy=False) if on_device(x) else x for x in args]
    )
    if any(x.dtype.char not in "fF" for x in args if on_device(x)):
        return found
    return tuple(map(_in_single, found)) if isinstance(found, tuple) else _in_single(found)


def _in_single(x: NDArray) -> NDArray:
    return x.astype({"d": np.float32, "D": np.complex64}.get(x.dtype.char, x.dtype), copy=False)


eigvalsh = _gpu_version_of(np.linalg.eigvalsh)(functools.partial(_in_double, np.linalg.eigvalsh))
lstsq = _gpu_version_of(np.linalg.lstsq)(functools.partial(_in_double, np.linalg.lstsq))
qr = _gpu_version_of(np.linalg.qr)(functools.partial(_in_double, np.linalg.qr))


def _turn_to_real(pivots: NDArray) -> NDArray:
    """For each complex number, the smallest rotation that makes it real."""
    return np.where(pivots == 0, 1, sign(np.where(pivots.real < 0, -pivots, pivots)).conj())


@_gpu_version_of(np.linalg.eigh)
def eigh(a: NDArray, triangle: str = "L") -> tuple[NDArray, NDArray]:
    """The derivative of a complex vector needs LAPACK's phase, which makes one element real."""
    w, v = _in_double(np.linalg.eigh, a, triangle)
    if v.dtype.kind == "c" and v.size:
        v = v * _turn_to_real(v[..., 0 if triangle == "L" else -1, None, :])
    return w, v


@_gpu_version_of(np.linalg.svd)
def svd(a: NDArray, full: bool = True, vectors: bool = True) -> Any:
    """As for `eigh`, the first element of each complex vector on the shorter side is made real."""
    found = _in_double(np.linalg.svd, a, full, vectors)
    if vectors and a.dtype.kind == "c" and a.size:
        u, s, vh = found
        u, v = u[..., : s.shape[-1]], vh[..., : s.shape[-1], :].swapaxes(-1, -2)
        short, long = (u, v) if a.shape[-2] < a.shape[-1] else (v, u)
        turn = _turn_to_real(short[..., :1, :])
        short *= turn
        long *= turn.conj()
    return found


@_gpu_version_of(np.linalg.solve)
def solve(a: NDArray, b: NDArray) -> NDArray:
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return np.linalg.solve(*[np.broadcast_to(x, (*stack, *x.shape[-2:])) for x in (a, b)])


@_gpu_version_of(np.linalg.pinv)
def pinv(a: NDArray) -> NDArray:
    """CuPy's waits to count the singular values that it drops."""
    if not a.size:
        return np.linalg.pinv(a)
    u, s, vh = svd(a.conj(), False)
    inverse = np.where(s > 1e-15 * s.max(axis=-1, keepdims=True), 1 / s, 0)
    return vh.swapaxes(-1, -2) @ (inverse[..., None] * u.swapaxes(-1, -2))


@_gpu_version_of(np.linalg.cholesky)
def cholesky(a: NDArray) -> NDArray:
    """Give NaN for a matrix that is not positive definite. CuPy's gives an unfinished factor."""
    factor = np.linalg.cholesky(a)
    finished: Any = (factor.diagonal(0, -2, -1).real > 0).all(axis=-1)
    return np.where(finished[..., None, None], factor, factor.dtype.type(np.nan))


@_gpu_version_of(lambda x, name, axes, keepdims: getattr(np, name)(x, axis=axes, keepdims=keepdims))
def extreme_number(x: NDArray, name: str, axes: Shape, keepdims: bool) -> NDArray:
    """`nanmax` or `nanmin`, which in CuPy wait to learn whether to warn."""
    if x.dtype.kind not in "fc":
        return getattr(x, name[3:])(axis=axes, keepdims=keepdims)
    end = np.inf if name == "nanmin" else -np.inf
    missing, loser = np.isnan(x), x.dtype.type(complex(end, end) if x.dtype.kind == "c" else end)
    found = getattr(np.where(missing, loser, x), name[3:])(axis=axes, keepdims=keepdims)
    return np.where(missing.all(axis=axes, keepdims=keepdims), x.dtype.type(np.nan), found)


def extreme_at(name: str, x: NDArray, key: Any, value: NDArray) -> None:
    """`maximum.at` or `minimum.at`. CuPy's take few types, and need not keep a NaN."""
    at = getattr(namespace(x), name).at
    if not on_device(x):
        at(x, key, value)
        return
    value = (value if on_device(value) else beside(np.asarray(value), x)).astype(x.dtype)
    if x.dtype.kind in "fc":
        wide, nans = x.astype(np.result_type(x, np.float32)), np.isnan(x)
        at(wide, key, value)
        add_at(nans, key, np.isnan(value))
        x[...] = np.where(nans, x.dtype.type(np.nan), wide)
    else:  # With its sign bit flipped, a signed number keeps its order as an unsigned one.
        flip = np.uint64(2**63 * (x.dtype.kind == "i"))
        wide = x.astype(np.uint64) ^ flip
        at(wide, key, value.astype(np.uint64) ^ flip)
        x[...] = (wide ^ flip).astype(x.dtype)
