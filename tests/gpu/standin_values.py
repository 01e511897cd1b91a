"""The functions whose values in CuPy are not NumPy's, written for NumPy arrays.

Each behaves as the worst of the supported versions does. Where CuPy leaves a result to a CUDA
library, and that library does not promise NumPy's, the result here is not NumPy's.
"""

import numpy as np
import scipy.linalg
import scipy.signal
import scipy.special

_TURN = complex(np.exp(0.3j))  # a phase that LAPACK would not choose


def _sign(x):
    """Before 14.2, a real NaN gives 0, and a complex 0 gives NaN."""
    if x.dtype.kind == "c":
        return x.real / abs(x) + 1j * (x.imag / abs(x))
    return np.where(np.isnan(x), 0, np.sign(x))


def _floor_divide(x, y):
    return np.floor(x / y) if x.dtype.kind == "f" else x // y


def _remainder(x, y):
    return x - np.floor(x / y) * y if x.dtype.kind == "f" else x % y


def _fmod(x, y):
    if x.dtype.kind == "f":
        return np.fmod(x, y)
    return np.where(y == 0, 0, np.fmod(x.astype(float), y.astype(float)))


def _divide(x, y):
    return np.where(np.isinf(y) & (y.dtype.kind == "c"), np.nan, x / y)


def _computed_by(formula, ufunc):
    """`ufunc`, with its dtypes and keywords, but with the values that `formula` gives."""

    def call(*args, **options):
        dtype = np.result_type(*args[: ufunc.nin])
        values = formula(*[np.asarray(x).astype(dtype) for x in args[: ufunc.nin]])
        out = np.asarray(ufunc(*args, order="C", **options))
        out[...] = values
        return out

    return call


def _with_the_smallest_loop(fn):
    """A function in NumPy that is a ufunc in CuPy, where small integers give `float16`."""
    return lambda x: fn(x).astype(np.result_type(x, np.float16))


# By NumPy's function, which may have several names.
UFUNCS = {
    np.sign: _computed_by(_sign, np.sign),
    np.floor_divide: _computed_by(_floor_divide, np.floor_divide),
    np.remainder: _computed_by(_remainder, np.remainder),
    np.fmod: _computed_by(_fmod, np.fmod),
    np.divide: _computed_by(_divide, np.divide),
    np.sinc: _with_the_smallest_loop(np.sinc),
    np.i0: _with_the_smallest_loop(np.i0),
}


def _silently(fn, failed):
    """`fn` on each matrix. CuPy does not look at LAPACK's status, since that would be a wait."""

    def each(a, *rest, **options):
        try:
            return fn(a, *rest, **options)
        except np.linalg.LinAlgError:
            if a.ndim < 2 or (a.shape[-1] != a.shape[-2] and fn is not _svd):
                raise
            if a.ndim == 2:
                return failed(a, *rest, **options)
        count = sum(isinstance(x, np.ndarray) for x in rest)
        found = [
            each(a[k], *[x[k] for x in rest[:count]], *rest[count:], **options)
            for k in range(len(a))
        ]
        return (
            tuple(map(np.stack, zip(*found, strict=True)))
            if isinstance(found[0], tuple)
            else np.stack(found)
        )

    return each


def _unfinished_cholesky(a):
    """What LAPACK leaves: finite numbers, with the pivot that was not positive on the diagonal."""
    return np.tril(scipy.linalg.get_lapack_funcs("potrf", (a,))(a, lower=True)[0])


def _nan_factors(fn):
    def failed(a, *args, **options):
        found = fn(np.ones_like(a), *args, **options)
        return tuple(y * np.nan for y in found) if isinstance(found, tuple) else found * np.nan

    return _silently(fn, failed)


def _is_single(a):
    """CuPy factors such a matrix in single precision, as SciPy does. NumPy would use double."""
    return a.dtype.char in "fF" and a.size and np.isfinite(a).all()


def _svd(a, full_matrices=True, compute_uv=True):
    found = (scipy.linalg if _is_single(a) else np.linalg).svd(a, full_matrices, compute_uv)
    if not compute_uv or a.dtype.kind != "c":
        return found
    u, s, vh = found  # CuPy factors the transpose, or uses Jacobi's method, so the phases differ
    u[..., : s.shape[-1]] *= _TURN
    vh[..., : s.shape[-1], :] /= _TURN
    return u, s, vh


def _eigh(a, UPLO="L"):
    if _is_single(a):
        w, v = scipy.linalg.eigh(a, lower=UPLO == "L", driver="evd")
    else:
        w, v = np.linalg.eigh(a, UPLO)
    return w, v * _TURN if a.ndim > 2 and a.dtype.kind == "c" else v  # a stack goes to Jacobi's


def _eigvalsh(a, UPLO="L"):
    return _eigh(a, UPLO)[0] if _is_single(a) else np.linalg.eigvalsh(a, UPLO)


def _qr(a, mode="reduced"):
    if _is_single(a) and mode == "reduced":
        return scipy.linalg.qr(a, mode="economic")
    return np.linalg.qr(a, mode)


def _lstsq(a, b, rcond=None):
    if rcond is None and _is_single(a):
        rcond = np.finfo(a.dtype).eps * max(a.shape)
    return np.linalg.lstsq(a, b, rcond)


def _solve(a, b):
    if b.ndim > 1 and a.shape[:-1] != b.shape[:-1]:
        raise ValueError("a must have (..., M, M) shape and b must have (..., M, K)")
    return _silently(np.linalg.solve, lambda a, b: np.full(b.shape, np.inf, a.dtype))(a, b)


def _expm(a):
    """The mean eigenvalue is taken out first, so the two factors may overflow and underflow."""
    mean = np.trace(a) / len(a)
    return scipy.linalg.expm(a - mean * np.eye(len(a), dtype=a.dtype)) * np.exp(mean)


def _irfft(a, n=None, axis=-1, norm=None):
    """cuFFT requires the first term to be real, and for an even length the last one too."""
    out = np.fft.irfft(a, n, axis, norm)
    length = out.shape[axis]
    ends = [k for k in (0, length / 2) if k in range(a.shape[axis])]
    return out + np.take(a.imag, np.array(ends, int), axis).sum(axis, keepdims=True)


def _convolve(a, v, mode="full"):
    if a.dtype.kind in "fc" and v.dtype.kind in "fc":
        return scipy.signal.fftconvolve(*sorted([a, v], key=len, reverse=True), mode)
    return np.convolve(a, v, mode)


def _interp(x, xp, fp):
    """In 14.0, a point that is on a knot is computed from the slope after that knot."""
    if not x.flags.c_contiguous:
        raise NotImplementedError("Non-C-contiguous x is currently not supported")
    spoiled = xp[:-1][~np.isfinite(fp[1:]) & (fp[1:] != fp[:-1])]
    return np.where(np.isin(x, spoiled), np.nan, np.interp(x, xp, fp))


def _sorted_by(fn):
    def stable(a, axis=-1, kind=None):
        if kind not in (None, "stable"):
            raise ValueError("kind can only be None or 'stable'")
        return fn(a, axis, kind="stable")

    return stable


def _argpartition(a, kth, axis=-1):
    """A long line is ordered by plain comparisons, which may leave a NaN anywhere."""
    return np.argpartition(np.where(np.isnan(a), -np.inf, a), kth, axis)


def _partition(a, kth, axis=-1):
    return np.take_along_axis(a, _argpartition(a, kth, axis), axis)


def _searchsorted(a, v, side="left", sorter=None):
    return np.searchsorted(a, v, "right" if side == "right" else "left", sorter)


def _unique(ar, *flags, **options):
    if flags[3:] not in ((), (None,)):
        np.subtract(ar, ar)  # it orders slices by their difference, which booleans do not have
    return np.unique(ar, *flags, **options)


def _intersect1d(arr1, arr2, assume_unique=False, return_indices=False):
    """It bisects the second array, which it takes to be sorted if it is told that it is unique."""
    if not assume_unique:
        return np.intersect1d(arr1, arr2, False, return_indices)
    places = np.searchsorted(arr2, arr1).clip(0, len(arr2) - 1)
    found = arr2[places] == arr1
    return (arr1[found], np.flatnonzero(found), places[found]) if return_indices else arr1[found]


def _bincount(x, weights=None, minlength=0):
    x.max()  # in 14.0, which raises if `x` is empty
    return np.bincount(x, weights, minlength)


def _histogram(x, bins=10, range=None, density=False, weights=None):
    if isinstance(bins, str):
        raise NotImplementedError("bins cannot be a string")
    wide = None if weights is None else weights.astype(np.result_type(weights, np.int64))
    return np.histogram(x, bins, range, density, wide)


def _histogramdd(sample, bins=10, range=None, weights=None, density=False):
    return np.histogramdd(sample, bins, range, density, weights)


def _polygamma(n, x):
    if not isinstance(n, np.ndarray | np.generic):
        raise AttributeError("'bool' object has no attribute 'astype'")
    return scipy.special.polygamma(n, x)


# By name.
FUNCTIONS = {
    "argpartition": _argpartition,
    "argsort": _sorted_by(np.argsort),
    "bincount": _bincount,
    "cholesky": _silently(np.linalg.cholesky, _unfinished_cholesky),
    "concatenate": lambda *args, **options: np.concatenate(*args, **options).copy(),
    "convolve": _convolve,
    "eigh": _nan_factors(_eigh),
    "eigvalsh": _nan_factors(_eigvalsh),
    "expm": _expm,
    "histogram": _histogram,
    "histogramdd": _histogramdd,
    "interp": _interp,
    "intersect1d": _intersect1d,
    "inv": _silently(np.linalg.inv, lambda a: np.full_like(a, np.inf)),
    "irfft": _irfft,
    "lstsq": _lstsq,
    "partition": _partition,
    "polygamma": _polygamma,
    "qr": _qr,
    "searchsorted": _searchsorted,
    "solve": _solve,
    "sort": _sorted_by(np.sort),
    "svd": _nan_factors(_svd),
    "take": lambda a, indices, axis=None: np.take(a, indices, axis, mode="wrap"),
    "unique": _unique,
    "where": lambda *args: np.asarray(np.where(*args), order="C") if args[1:] else np.where(*args),
}
