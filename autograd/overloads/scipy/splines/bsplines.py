"""The routines behind `BSpline`, `make_interp_spline` and `make_lsq_spline`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.interpolate
from scipy.linalg import lapack

from autograd.core.operands import as_array
from autograd.core.tensor import decided
from autograd.core.types import Array
from autograd.overloads.scipy.arrays import double, scatter
from autograd.overloads.scipy.bridge import refusing
from autograd.overloads.scipy.linalg_ops import banded
from autograd.overloads.scipy.splines.basis import basis, least_squares, spans, within
from autograd.overloads.scipy.stand_ins import private, stands_in, store
from autograd.overloads.scipy.taps import Taps, along
from autograd.source.calls import callee
from autograd.source.lifting import lifted


def _compiled(name: str) -> list[Any]:
    return private(f"interpolate._bspl:{name}", f"interpolate._dierckx:{name}")


@stands_in(*_compiled("evaluate_spline"), writes="out")
def _evaluate(
    t: Array, c: Array, k: int, at: Array, nu: int, extrapolate: bool, out: Array | None = None
) -> Array:
    if nu < 0:
        raise ValueError(f"Cannot do derivative order {nu}.")
    defined = np.logical_not(np.isnan(at)) if extrapolate else within(t, k, at)
    y = along(c, basis(t, k, np.where(defined, at, t[k]), nu))
    y = np.where(defined[:, None], y, np.nan)
    if out is not None:
        store(out, y)
    return y


@stands_in(*_compiled("find_interval"))
def _find_interval(t: Array, k: int, at: Array, guess: int, extrapolate: bool) -> int:
    at = double(at)
    return int(np.where(extrapolate | within(t, k, at), spans(t, k, at), -1))


@stands_in(*_compiled("evaluate_all_bspl"))
def _all_at(t: Array, k: int, at: Array, span: int, nu: int = 0) -> Array:
    return basis(t, k, double(at).reshape(1), int(nu), as_array(span).reshape(1)).weights[0]


def _add_rows(band: Array, rows: Taps, diagonal: int, offset: int) -> None:
    """Enter `rows`, from row `offset` on, in the matrix whose diagonal is that row of `band`."""
    numbers = np.arange(rows.indices.shape[0])[:, None] + offset
    places = diagonal + numbers - rows.indices
    fits = places < band.shape[0]  # For a periodic spline, SciPy 1.14 asks for a row too many.
    entries = scatter(band.shape, np.where(fits, rows.weights, 0), places * fits, rows.indices)
    store(band, lifted(band) + entries)


@stands_in(*_compiled("_colloc"), writes="band")
def _collocate(x: Array, t: Array, k: int, band: Array, offset: int = 0) -> None:
    _add_rows(band, basis(t, k, x), 2 * k, offset)


@stands_in(*_compiled("_coloc"), writes="band")
def _collocate_transposed(x: Array, t: Array, k: int, band: Array, offset: int = 0) -> None:
    _collocate(x, t, k, band.T, offset)


@stands_in(*_compiled("_handle_lhs_derivatives"), writes="band")
def _end_conditions(
    t: Array, k: int, at: Array, band: Array, kl: int, ku: int, nus: Sequence[int], offset: int = 0
) -> None:
    for row, nu in enumerate(nus):
        _add_rows(band, basis(t, k, double(at).reshape(1), int(nu)), kl + ku, offset + row)


@stands_in(lapack.dgbsv, lapack.zgbsv)
def _solve_band(
    kl: int, ku: int, ab: Array, b: Array, overwrite_ab: bool = False, overwrite_b: bool = False
) -> tuple[None, None, Array, int]:
    """The factors and pivots are not given. A singular matrix raises."""
    b = double(b)
    x = banded(double(ab)[kl:], b.reshape((b.shape[0], -1)), kl, ku)
    return None, None, x.reshape(b.shape), 0


def finite(y: Array, check: bool) -> Array:
    """`y`, after the test that SciPy's `check_finite` asks for."""
    return refusing(y, ~np.isfinite(y), "Array must not contain infs or nans.") if check else y


@stands_in(scipy.interpolate.make_lsq_spline)
def _make_lsq_spline(
    x: Array,
    y: Array,
    t: Array,
    k: int = 3,
    w: Array | None = None,
    axis: int = 0,
    check_finite: bool = True,
    **method: str,
) -> object:
    x, y, t = double(x), finite(double(y), check_finite), double(t)
    w = np.ones(x.shape) if w is None else finite(double(w), check_finite)
    # SciPy checks the arguments, with blanks for the values that its checks do not read.
    blanks = decided(x), np.zeros(y.shape), decided(t), k, np.ones(w.shape), axis, check_finite
    axis = scipy.interpolate.make_lsq_spline(*blanks, **method).axis
    c = least_squares(t, k, x, np.moveaxis(y, axis, 0), w)
    return callee(scipy.interpolate.BSpline.construct_fast)(t, c, k, axis=axis)
