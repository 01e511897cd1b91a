"""NumPy's variances, standard deviations, weighted means and covariances."""

import functools

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.sizes import Size
from autograd.core.types import Array, Axes
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.elementwise.identities import complain, rounded_as
from autograd.ops.families import constant, filled
from autograd.ops.reduce.norms import norm
from autograd.ops.shape import cast, clone, concatenate, expand, reshape, stop_gradient, transpose
from autograd.overloads.arguments import NO_VALUE, AxisLike, Out, flag
from autograd.overloads.array.shapes import converted
from autograd.overloads.reduce import reductions
from autograd.overloads.reduce.reductions import (
    constant_beside,
    count_of,
    into,
    masked,
    strict_axes,
)

_NO_FREEDOM = RuntimeWarning, "Degrees of freedom <= 0 for slice"


def dispersion(
    takes_root: bool,
    skips_nan: bool,
    a: ArrayLike,
    axis: AxisLike | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    ddof: float = 0,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
    mean: ArrayLike | None = NO_VALUE,
    correction: float = NO_VALUE,
) -> Array:
    """The shared body of `np.var`, `np.std`, `np.nanvar` and `np.nanstd`.

    `takes_root` gives the standard deviation in place of the variance, and `skips_nan` leaves out
    the elements that are NaN. The other arguments are NumPy's.
    """
    if correction is not NO_VALUE:
        if ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = correction
    a = as_array(a)
    axes, keepdims = strict_axes(axis, a.ndim), flag(keepdims)
    skips_nan = skips_nan and a.dtype.kind in "fc"
    if skips_nan:
        where = where_not_nan(a, where, dtype, out)
    elif a.dtype.kind not in "fc" and dtype is None:
        dtype = np.float64
    if mean is NO_VALUE or mean is None:
        total = reductions.sum(a, axes, dtype, keepdims=True, where=where)
        count = count_of(a, axes, True, where)
        mean = cast(total / (np.maximum(count, 1) if skips_nan else count), total.dtype)
        if takes_root and all(a.shape[k] == 1 for k in axes):
            # The deviation of one element is always 0, so it is a constant and has no kink.
            a, mean = stop_gradient(a), stop_gradient(mean)
    deviations = masked(a - as_operand(mean), where, 0)
    freedom: Array | float = count_of(a, axes, keepdims, where) - ddof
    # With a mask, the degrees of freedom are an array that may be traced, so an op must test them.
    if type(freedom) not in (int, float, Size) or freedom <= 0:
        deviations = complain(deviations, freedom <= 0, *_NO_FREEDOM)
        freedom = np.where(freedom <= 0, np.nan if skips_nan else 0, freedom)[()]
    if not takes_root:
        is_real = deviations.dtype.kind != "c"
        squares = np.square(deviations) if is_real else (deviations * conj(deviations)).real
        total = reductions.sum(squares, axes, dtype, keepdims=keepdims)
        return into(cast(total / freedom, total.dtype), out)
    if dtype is not None and np.dtype(dtype).kind == "f" and deviations.dtype.kind == "f":
        deviations = converted(deviations, dtype)
    # The square root of the variance has an infinite slope at 0, whereas the norm has a subgradient
    # there. The norm is taken with `keepdims`, because it then sums pairwise as NumPy's `std` does.
    length = norm(deviations, axes, True, 2)
    if not keepdims:
        length = reshape(length, tuple(n for k, n in enumerate(a.shape) if k not in axes))
    return into(cast(length / freedom**0.5, dtype or length.dtype), out)


def where_not_nan(a: Array, where: ArrayLike, dtype: DTypeLike | None, out: Out) -> Array:
    """The mask `where`, cleared wherever `a` is NaN.

    As in NumPy, it is a TypeError if `dtype` or `out` is given and cannot hold a NaN.
    """
    for name, given in (("dtype", dtype), ("out", getattr(out, "dtype", None))):
        if given is not None and np.dtype(given).kind not in "fc":
            raise TypeError(f"If a is inexact, then {name} must be inexact")
    return masked(np.logical_not(np.isnan(a)), where, False)


implements(np.var)(functools.partial(dispersion, False, False))
implements(np.std)(functools.partial(dispersion, True, False))


def weights_for(a: Array, weights: ArrayLike, axes: Axes | None) -> Array:
    """`weights` in a shape that broadcasts against `a`.

    The given weights must have either the shape of `a`, or the lengths of its `axes` in that order.
    """
    weights = constant_beside(as_array(weights), a)
    if weights.shape == a.shape:
        return weights
    if axes is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    if weights.shape != tuple(a.shape[k] for k in axes):
        raise ValueError(
            f"weights of shape {weights.shape} do not match the axes {axes} of {a.shape}"
        )
    weights = transpose(weights, tuple(np.argsort(axes).tolist()))
    return reshape(weights, tuple(n if k in axes else 1 for k, n in enumerate(a.shape)))


@implements(np.average)
def average(
    a: ArrayLike,
    axis: AxisLike | None = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = NO_VALUE,
) -> Array | tuple[Array, Array]:
    a = as_array(a)
    axes = None if axis is None else normalize_axis_tuple(axis, a.ndim)
    if weights is None:
        result = reductions.mean(a, axes, keepdims=keepdims)
        scale = filled((), a.size / result.size, result.dtype, a)
    else:
        weights = weights_for(a, weights, axes)
        # Integers and booleans are averaged in at least float64.
        dtype = np.result_type(a.dtype, weights.dtype, *["f8"] * (a.dtype.kind not in "fc"))
        weights = converted(weights, dtype)
        scale = reductions.sum(weights, axes, keepdims=keepdims)
        scale = complain(scale, scale == 0, ZeroDivisionError, "Weights sum to zero")
        result = reductions.sum(a * weights, axes, keepdims=keepdims) / scale
    return (result, clone(expand(scale, result.shape))) if returned else result


def _variables(x: Array, as_columns: bool, dtype: DTypeLike) -> Array:
    """`x` as a matrix with a row for each variable, and a column for each observation."""
    if x.ndim > 2:
        raise ValueError(f"cov takes at most 2 dimensions, but got an array of shape {x.shape}")
    x = converted(x if x.ndim == 2 else reshape(x, (1, x.size)), dtype)
    return transpose(x, (1, 0)) if as_columns else x


def _observation_weights(name: str, given: ArrayLike, x: Array) -> Array:
    """The argument `fweights` or `aweights` of `cov`, checked as NumPy checks it."""
    w = converted(constant_beside(as_array(given), x), np.float64)
    if name == "fweights":
        w = complain(w, w != np.floor(stop_gradient(w)), TypeError, "fweights must be integer")
    if w.shape != x.shape[1:]:
        raise RuntimeError(f"{name} has shape {w.shape}, but there are {x.shape[1]} samples")
    return complain(w, w < 0, ValueError, f"{name} cannot be negative")


@implements(np.cov)
def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    ddof = int(not bias if ddof is None else ddof)
    m, y = as_array(m), None if y is None else as_array(y)
    dtype = dtype or np.result_type(m.dtype, np.float64, bool if y is None else y.dtype)
    x = _variables(m, not rowvar and m.ndim == 2, dtype)
    if not len(x):
        return converted(reshape(x, (0, 0)), np.float64)
    if y is not None:
        x = concatenate(0, x, _variables(y, not rowvar and y.ndim == 2 and len(y) != 1, dtype))
    w = None if fweights is None else _observation_weights("fweights", fweights, x)
    if aweights is not None:
        aweights = _observation_weights("aweights", aweights, x)
        w = aweights if w is None else w * aweights
    freedom = x.shape[1] - ddof if w is None else w.sum() - ddof
    if w is not None and aweights is not None:
        freedom = w.sum() - ddof * (w * aweights).sum() / w.sum()
    x = complain(x, freedom <= 0, *_NO_FREEDOM)
    x = cast(x - average(x, 1, w, keepdims=True), x.dtype)
    c = x @ conj(x if w is None else x * w).T
    c = cast(c * (1 / np.maximum(freedom, 0.0)), c.dtype)
    return reshape(c, ()) if len(c) == 1 else c


@implements(np.corrcoef)
def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Array:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    diagonal = constant(np.arange(len(c)), c)
    deviation = np.sqrt(getitem(c, (SLOT, SLOT), diagonal, diagonal).real)
    c = c / deviation[:, None] / deviation
    # NumPy clips only to undo rounding errors, so the derivative is that of the unclipped value.
    value = stop_gradient(c)
    clipped = np.clip(value.real, -1, 1)
    if c.dtype.kind == "c":
        clipped = clipped + 1j * np.clip(value.imag, -1, 1)
    return rounded_as(c, clipped)
