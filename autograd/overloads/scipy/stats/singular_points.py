"""Derivatives at the points where SciPy's Python takes a short cut, though the function is smooth.

Both points are where a fit usually starts: an extreme-value distribution with a shape of 0, and a
covariance matrix that is a multiple of the identity.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.stats
from scipy.stats import _multivariate

from autograd.core.operands import as_array
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.ops.families import constant
from autograd.ops.shape import stop_gradient
from autograd.overloads.scipy.linalg_ops import triangular
from autograd.source import leftovers, routes, twins
from autograd.source.lifting import Lifter, bare

_ORDER = 6  # The series are right in this many derivatives, less one.


def _log_over(x: Array, c: Array) -> Array:
    """The series of `log1p(c * x) / c`."""
    return x * np.polyval([1 / k for k in range(_ORDER, 0, -1)], -c * x)


def _exp_over(x: Array, c: Array) -> Array:
    """The series of `expm1(c * x) / c`."""
    return x * np.polyval([1 / math.factorial(k) for k in range(_ORDER, 0, -1)], c * x)


def _gev_logpdf(x: Array, c: Array) -> Array:
    return (1 - c) * _log_over(-x, c) - np.exp(_log_over(-x, c))


def _at_shape_zero(distribution: object, name: str, series: Callable[..., Array]) -> None:
    """Follow the private method `name(x, c)`, but use `series` where `c` is 0."""

    def smooth(twin: Any, self: object, x: Array, c: Array) -> Array:
        with np.errstate(all="ignore"):
            near = series(x, c)
        return np.where((c == 0) & np.isfinite(near), near, bare(twin(self, x, c)))

    @routes.route(getattr(type(distribution), name))
    def route(function: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
        args, twin = Lifter()(args), twins.twin_of(function)
        if kwargs or len(args) != 3 or not isinstance(args[2], Tensor) or not callable(twin):
            return None
        return functools.partial(smooth, twin, *args) if np.any(args[2] == 0) else None


_GEV, _PARETO = scipy.stats.genextreme, scipy.stats.genpareto
_at_shape_zero(_GEV, "_loglogcdf", lambda x, c: _log_over(-x, c))
_at_shape_zero(_GEV, "_logpdf", _gev_logpdf)
_at_shape_zero(_GEV, "_ppf", lambda q, c: -_exp_over(np.log(-np.log(q)), c))
_at_shape_zero(_GEV, "_isf", lambda q, c: -_exp_over(np.log(-np.log1p(-q)), c))
_at_shape_zero(_PARETO, "_logpdf", lambda x, c: -(c + 1) * _log_over(x, c))
_at_shape_zero(_PARETO, "_logsf", lambda x, c: -_log_over(x, c))


@routes.route(_multivariate._PSD.__init__)
def _factor(function: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
    """The multivariate densities factor a matrix by its eigenvectors.

    Those have no derivative at a repeated eigenvalue. The densities need only some `U` for which
    `U @ U.T` is the inverse, so the eigenvectors are held fixed and Cholesky's factor moves.
    """
    if len(args) != 2 or set(kwargs) - {"allow_singular"}:
        return None
    self, lift = args[0], Lifter()
    given = lift(args[1])
    if not lift.has_tracked():
        return None
    given = as_array(given)
    if given.ndim != 2 or len(set(given.shape)) != 1 or given.dtype.kind != "f":
        return None
    matrix = np.tril(given) + np.tril(given, -1).T
    spectrum, vectors = np.linalg.eigh(stop_gradient(matrix))
    cutoff = _multivariate._eigvalsh_to_eps(spectrum)
    if not np.all(spectrum > cutoff):
        return None

    def initialise() -> None:
        factor = np.linalg.cholesky(vectors.T @ matrix @ vectors)
        leftovers.note_conversion()
        leftovers.note(self)
        self._M, self._pinv, self.rank, self.eps = given, None, len(given), 1e3 * cutoff
        self.U = triangular(factor, vectors.T, True, False).T
        self.V = constant(np.zeros((len(given), 0), given.dtype), given)
        self.log_pdet = 2 * np.log(np.diag(factor)).sum()

    return initialise
