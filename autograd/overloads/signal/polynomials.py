"""NumPy's functions on polynomials, which are arrays of coefficients.

The highest power comes first, except in the functions of `numpy.polynomial`, where it comes last.
"""

import operator
from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.types import Array, Operand
from autograd.ops.elementwise.identities import complain
from autograd.ops.families import constant, filled, zeros
from autograd.ops.reduce.scans import along, flipped
from autograd.ops.shape import cast, clone, concatenate, reshape
from autograd.ops.signal import polynomials as ops
from autograd.overloads.array.shapes import converted
from autograd.overloads.reduce.reductions import constant_beside, flat
from autograd.overloads.signal.sampled import convolve


def _coefficients(p: object) -> Array:
    """`p` as an array with at least one axis."""
    if isinstance(p, np.poly1d):
        raise TypeError("np.poly1d cannot hold a Tensor, so it cannot be the result: pass p.coeffs")
    p = as_array(p)
    return p if p.ndim else flat(p)


def _vector(p: ArrayLike) -> Array:
    p = _coefficients(p)
    if p.ndim != 1:
        raise ValueError(f"a polynomial must be 1-D, but this one has shape {p.shape}")
    return p


def _horner(coefficients: Iterable[Array], x: Array) -> Array:
    """The polynomial's value at `x`, by Horner's rule."""
    y = zeros(x.shape, x.dtype, x)
    for c in coefficients:
        y = y * x + c
    return y


@implements(np.polyval)
def polyval(p: ArrayLike, x: ArrayLike) -> Array:
    p, x = as_array(p), _coefficients(x) if isinstance(x, np.poly1d) else as_array(x)
    return _horner(p, constant_beside(x, p)) if len(p) else np.zeros_like(x)


def _power_series(c: ArrayLike, x: Operand, outer: bool) -> Array:
    """The value at `x` of the polynomials whose coefficients of `x**k` are `c[k]`.

    With `outer`, each polynomial is evaluated at every point. Otherwise the two broadcast.
    """
    c = _coefficients(c)
    c = c if c.dtype.kind in "fc" else c + 0.0
    c = reshape(c, c.shape + (1,) * np.ndim(x)) if outer else c
    y = c[-1] + x * 0
    for k in reversed(range(len(c) - 1)):
        y = y * x + c[k]
    return y


@implements(polynomial.polyval2d)
def polyval2d(x: ArrayLike, y: ArrayLike, c: ArrayLike) -> Array:
    x, y = as_array(x), as_array(y)
    if x.shape != y.shape:
        raise ValueError(f"x and y must have one shape, but have {x.shape} and {y.shape}")
    return _power_series(_power_series(c, x, True), y, False)


@implements(polynomial.polygrid2d)
def polygrid2d(x: ArrayLike, y: ArrayLike, c: ArrayLike) -> Array:
    xs, ys = as_operand(x), as_operand(y)
    return _power_series(_power_series(c, xs, True), ys, True)


@implements(np.vander)
def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Array:
    x = as_array(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    x = converted(x, np.promote_types(x.dtype, int))
    table = ops.powers(x, len(x) if N is None else operator.index(N))
    return table if increasing else clone(flipped(table, 1))


def _aligned(a1: ArrayLike, a2: ArrayLike) -> list[Array]:
    """Both polynomials, with leading zeros that make them equally long."""
    pair = _coefficients(a1), _coefficients(a2)
    n = max(map(len, pair))
    return [p if len(p) == n else concatenate(0, zeros((n - len(p),), p.dtype, p), p) for p in pair]


implements(np.polyadd)(lambda a1, a2: operator.add(*_aligned(a1, a2)))
implements(np.polysub)(lambda a1, a2: operator.sub(*_aligned(a1, a2)))


@implements(np.polymul)
def polymul(a1: ArrayLike, a2: ArrayLike) -> Array:
    pair = _vector(a1), _vector(a2)
    first, second = (ops.trimmed(p, 0.0) if len(p) else zeros((1,), p.dtype, p) for p in pair)
    return convolve(first, second)


@implements(np.polydiv)
def polydiv(u: ArrayLike, v: ArrayLike) -> tuple[Array, Array]:
    u, v = _vector(u) + 0.0, _vector(v) + 0.0
    rest, tail = converted(u, np.result_type(u.dtype, v.dtype)), along(v, 0, 1)
    quotient = []
    for _ in range(len(u) - len(v) + 1):
        quotient.append(along(rest, 0, 0, 1) / v[0])
        reduced = along(rest, 0, 1, len(v)) - quotient[-1] * tail
        rest = concatenate(0, reduced, along(rest, 0, len(v)))
    zero = zeros((1,), rest.dtype, rest)
    remainder = ops.trimmed(rest, 1e-8) if len(rest) else clone(zero)
    return concatenate(0, *quotient or [zero]), remainder


def _order(m: int, name: str) -> int:
    """The order or degree `m` that the function `name` was given, as a checked integer."""
    if int(m) < 0:
        raise ValueError(f"the order of {name} must not be negative, but it is {m}")
    return int(m)


@implements(np.polyder)
def polyder(p: ArrayLike, m: int = 1) -> Array:
    p = as_array(p)
    for _ in range(_order(m, "polyder")):
        p = along(p, 0, 0, -1) * constant(np.arange(len(p) - 1, 0, -1), p)
    return p


@implements(np.polyint)
def polyint(p: ArrayLike, m: int = 1, k: ArrayLike | None = None) -> Array:
    p, m = _coefficients(p), _order(m, "polyint")
    k = constant_beside(flat(0.0 if k is None else k), p)
    if len(k) == 1 and m > 1:
        k = k * constant(np.ones(m), p)
    if len(k) < m:
        raise ValueError(f"k must be a scalar or have {m} elements, but it has {len(k)}")
    for j in range(m):
        p = concatenate(0, p / constant(np.arange(len(p), 0, -1), p), along(k, 0, j, j + 1))
    return p


implements(np.roots)(lambda p: ops.roots(_vector(p)))


def _characteristic(a: Array) -> Array:
    """The characteristic polynomial of `a`, by Berkowitz's method.

    The method never divides, so the derivative is finite even at repeated eigenvalues.
    """
    one = p = filled((1,), 1, a.dtype, a)
    for k in range(len(a)):
        column, terms = a[:k, k], [-a[k, k]]
        for _ in range(k):
            terms.append(-(a[k, :k] @ column))
            column = a[:k, :k] @ column
        p = along(convolve(concatenate(0, one, np.stack(terms)), p), 0, 0, k + 2)
    return p


def _with_roots(roots: Array) -> Array:
    """The monic polynomial with these `roots`. It is real if they come in conjugate pairs."""
    one = p = filled((1,), 1, roots.dtype, roots)
    for k in range(len(roots)):
        p = convolve(p, concatenate(0, one, -along(roots, 0, k, k + 1)))
    return ops.real_if_paired(p, roots) if p.dtype.kind == "c" else p


@implements(np.poly)
def poly(seq_of_zeros: ArrayLike) -> Array | float:
    given = _coefficients(seq_of_zeros)
    given = converted(given, np.mintypecode(given.dtype.char))
    if given.ndim == 2 and given.shape[0] == given.shape[1] > 0:
        # Powers of a large matrix lose more digits than its eigenvalues do.
        if len(given) <= 8:
            return _characteristic(given)
        p = _with_roots(np.linalg.eigvals(given))
        return p if given.dtype.kind == "c" else p.real
    if given.ndim != 1:
        raise ValueError("input must be 1d or non-empty square 2d array.")
    return _with_roots(given) if len(given) else 1.0


@implements(np.polyfit)
def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: bool | Literal["unscaled"] = False,
) -> Array | tuple[Array | float, ...]:
    count = _order(deg, "polyfit") + 1
    x, y = as_array(x) + 0.0, as_array(y) + 0.0
    w = None if w is None else as_array(w) + 0.0
    if x.ndim != 1 or not x.size or y.ndim not in (1, 2) or len(x) != len(y):
        raise TypeError(
            f"polyfit needs x of shape (n,) and y of (n,) or (n, k): {x.shape}, {y.shape}"
        )
    if w is not None and w.shape != x.shape:
        raise TypeError(f"polyfit needs a weight for each x, but got {w.shape} for {x.shape}")
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    design, per_row = vander(x, count), (slice(None), *(None,) * (y.ndim - 1))
    if w is not None:
        design, y = design * w[:, None], cast(y * w[per_row], y.dtype)
    scale = np.sqrt((design * design).sum(0))  # Columns of unit length improve the conditioning.
    design = design / scale
    solution, residuals, rank, singular = np.linalg.lstsq(design, y, rcond)
    solution = solution / scale[per_row]
    if full:
        return solution, residuals, rank, singular, rcond
    warning = np.exceptions.RankWarning, "Polyfit may be poorly conditioned"
    solution = complain(solution, rank != count, *warning)
    if not cov:
        return solution
    if cov != "unscaled" and len(x) <= count:
        raise ValueError("the number of data points must exceed order to scale the covariance")
    covariance = np.linalg.inv(design.T @ design) / (scale[:, None] * scale)
    noise = 1 if cov == "unscaled" else residuals / (len(x) - count)
    return solution, covariance[(slice(None), *per_row)] * noise
