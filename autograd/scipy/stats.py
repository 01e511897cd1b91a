"""`scipy.stats`, with derivatives.

Nearly all of it is SciPy's own Python, which is followed. The commonest distributions have formulas
in this file, which give true derivatives at the edge of the support and need no source. Plain
arguments go to SciPy itself. As in SciPy, the results are in double precision.
"""

import functools
import importlib
import inspect
import math
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike

from autograd.core.operands import as_array
from autograd.core.tensor import raw
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.families import constant
from autograd.ops.shape import cast, stop_gradient
from autograd.overloads.linalg import decompositions as _decompositions
from autograd.overloads.linalg import solvers as _linalg
from autograd.overloads.scipy.bridge import instead_of, is_plain, refusing, rest_of
from autograd.overloads.scipy.densities import (
    beta_density,
    gamma_density,
    log_beta_density,
    log_gamma_density,
    log_t_density,
)
from autograd.overloads.scipy.edges import log_limit, power_limit, power_times_exp, vanishing
from autograd.overloads.scipy.linalg_ops import triangular
from autograd.overloads.scipy.special.declaring import sp
from autograd.overloads.scipy.stats import compiled, methods, singular_points  # noqa: F401
from autograd.scipy import special as _special  # noqa: F401

__all__ = ["beta", "chi2", "dirichlet", "gamma", "multivariate_normal", "norm", "poisson", "t"]

__getattr__ = rest_of(scipy.stats)

Formula: TypeAlias = Callable[..., Array]
_LOG_2PI = math.log(2 * math.pi)


class _Distribution(types.ModuleType):
    """SciPy's distribution with some methods replaced. It can be imported as a module too."""

    def __init__(self, name: str, **methods: Formula) -> None:
        super().__init__(f"{__name__}.{name}")
        self._original = original = getattr(scipy.stats, name)
        vars(self).update(__getattr__=rest_of(original), __all__=sorted(methods))
        for method, formula in methods.items():
            either = vars(self)[method] = instead_of(getattr(original, method))(_quiet(formula))
            # Pickle finds a function by its qualified name.
            either.__name__, either.__qualname__ = method, f"{name}.{method}"
        sys.modules[self.__name__] = self

    def __reduce__(self) -> tuple[object, ...]:
        return importlib.import_module, (self.__name__,)

    def __call__(self, *args: object, **kwargs: object) -> "_Frozen":
        plain = self._original(*args, **kwargs) if is_plain(args, kwargs) else None
        return _Frozen(self, args, kwargs, plain)


class _Frozen:
    """A distribution with its parameters given. `plain` is SciPy's, or None if any is a Tensor."""

    _reachable = ("_args", "_kwargs")  # The attributes that a `jit` around this must guard.

    def __init__(
        self,
        family: _Distribution,
        args: tuple[object, ...],
        kwargs: dict[str, object],
        plain: object,
    ) -> None:
        self._family, self._args, self._kwargs, self._plain = family, args, kwargs, plain

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._plain is not None and name not in self._family.__all__:
            return getattr(self._plain, name)
        method = getattr(self._family, name)
        parameters = {key: value for key, value in self._kwargs.items() if key != "seed"}

        def bound(*args: object, **kwargs: object) -> object:
            if self._plain is not None and is_plain(args, kwargs):
                return getattr(self._plain, name)(*args, **kwargs)
            return method(*args, *self._args, **parameters, **kwargs)

        return bound


def _quiet(formula: Formula) -> Formula:
    """`formula` without floating-point warnings, and with a scalar in place of a 0-d result.

    A formula also runs outside its support, where its values are then replaced.
    """

    @functools.wraps(formula)
    def quiet(*args: object, **kwargs: object) -> Array:
        with np.errstate(all="ignore"):
            out = formula(*args, **kwargs)
        return out if out.ndim else out[()]

    return quiet


def _doubles(*values: ArrayLike) -> list[Array]:
    """The values as float64 arrays, all on one device."""
    arrays = [as_array(x) for x in values]
    if any(x.dtype.kind == "c" for x in arrays):
        raise TypeError("a distribution takes real arguments: pass the .real part")
    on_gpu = next((x for x in map(raw, arrays) if backend.on_device(x)), None)
    return [
        backend.beside(cast(x, np.float64), on_gpu) if is_plain(x) else cast(x, float)
        for x in arrays
    ]


def _valid(x: Array, allowed: Array) -> Array:
    """`x`, with NaN for its value and its slope where it is not `allowed`."""
    return x if backend.surely_all(allowed) else x * np.where(allowed, 1.0, np.nan)


def _unless(outside: Array, fill: float, x: Array) -> Array:
    """`x`, with `fill` wherever `outside` is set."""
    return x if backend.surely_all(np.logical_not(outside)) else np.where(outside, fill, x)


@functools.cache
def _signature(shape_names: str) -> inspect.Signature:
    """The signature of a method of a continuous distribution that has these shape parameters."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    required = [inspect.Parameter(name, kind) for name in ["x", *shape_names.split()]]
    optional = [inspect.Parameter(k, kind, default=v) for k, v in [("loc", 0), ("scale", 1)]]
    return inspect.Signature(required + optional)


def _order(power: Array) -> Array:
    """The order of the first derivative that is not 0 at an edge like `distance ** power`.

    With a fractional power each derivative from inside the support is 0 or infinite. The one from
    outside, which is 0, is taken instead, so that a point which stays on the edge gives no NaN.
    """
    return np.where((power > 0) & (power > np.floor(power)), np.inf, power)


class _Point(NamedTuple):
    """The arguments of a continuous distribution's method. An invalid parameter is NaN."""

    z: Array  # The standardised point, `offset / scale`.
    offset: Array  # This is `x - loc`.
    scale: Array
    shapes: list[Array]


def _continuous(
    name: str,
    shape_names: str,
    support: tuple[float, float],
    log_density: Formula,
    below: Formula,
    above: Formula,
    powers: Callable[..., Sequence[Array]] = lambda *shapes: (),
    **exact: Formula,
) -> _Distribution:
    """A family with `loc` and `scale`, from the formulas of its standard member.

    `log_density`, `below` (the cdf) and `above` (the sf) take the shapes, and then the point.

    `powers` takes the shapes too. For each finite edge of the support, lower first, it gives the
    power of the distance with which the probability between a point and that edge vanishes.
    `exact` may hold formulas for `logcdf` and `logsf`, in place of the derived ones, and one for
    `pdf` that takes the shapes, `x - loc` and the scale.
    """
    low, high = support

    def method(formula: Callable[[_Point], Array]) -> Formula:
        """The public method, which takes SciPy's arguments and applies `formula` to them."""

        def evaluate(*args: object, **kwargs: object) -> Array:
            bound = _signature(shape_names).bind(*args, **kwargs)
            bound.apply_defaults()
            x, *shapes, loc, scale = _doubles(*bound.args)
            scale, *shapes = [_valid(p, p > 0) for p in (scale, *shapes)]
            for p in shapes:  # An invalid shape must give NaN outside the support too.
                scale = _valid(scale, p > 0)
            offset = x - loc
            return formula(_Point(offset / scale, offset, scale, shapes))

        return evaluate

    def is_inside(z: Array) -> bool:
        return backend.surely_all((z > low) & (z < high))

    def beyond(z: Array, orders: Sequence[Array]) -> tuple[Array, Array]:
        """Where `z` is past the lower and the upper edge, or on one whose order is infinite."""
        lower = (z < low) | ((z == low) & (orders[0] == np.inf)) if orders else z <= low
        upper = (z > high) | ((z == high) & (orders[1] == np.inf)) if orders[1:] else z >= high
        return lower, upper

    def distance(edge: int, offset: Array, scale: Array) -> Array:
        """The distance from the lower edge (0) or the upper edge (1).

        It is in the units of x, in which the lower distance does not depend on the scale.
        """
        return high * scale - offset if edge else offset

    def logpdf(point: _Point) -> Array:
        z, offset, scale, shapes = point
        log = log_density(*shapes, z) - np.log(scale)
        if is_inside(z):
            return log
        for edge, power in enumerate(powers(*shapes)):
            log = vanishing(
                log, distance(edge, offset, scale), _order(power - 1), sum(shapes, scale)
            )
        return _unless((z < low) | (z > high) | np.isinf(z), -np.inf, log)

    def pdf(point: _Point) -> Array:
        z, offset, scale, shapes = point
        if "pdf" not in exact:
            log = log_density(*shapes, z) - np.log(scale)
            return _unless(log == -np.inf, 0.0, np.exp(log))
        density = exact["pdf"](*shapes, offset, scale)
        if is_inside(z):
            return density
        lower, upper = beyond(z, [_order(power - 1) for power in powers(*shapes)])
        return _unless(lower | upper, 0.0, density)

    def tail(formula: Formula, at_low: float, at_high: float) -> Formula:
        """The method for a tail's probability or its log, given its values beyond the two edges."""

        def evaluate(point: _Point) -> Array:
            z, offset, scale, shapes = point
            found = formula(*shapes, z)
            if is_inside(z):
                return found
            orders = [_order(power) for power in powers(*shapes)]
            for edge, order in enumerate(orders):
                if (at_low, at_high)[edge] == -np.inf:
                    found = vanishing(found, distance(edge, offset, scale), order, scale)
            lower, upper = beyond(z, orders)
            return _unless(lower, at_low, _unless(upper, at_high, found))

        return method(evaluate)

    def log_of(this: Formula, other: Formula) -> Formula:
        """The log of the tail `this`. Where that is near 1, the `other` tail has more digits."""

        def log(*args: Array) -> Array:
            share = this(*args)
            # A share that underflows gives -inf, as in SciPy, and has no part in a mixture.
            small = vanishing(np.log(share), share, np.inf, 0.0)
            return np.where(share < 0.5, small, np.log1p(-other(*args)))

        return log

    return _Distribution(
        name,
        logpdf=method(logpdf),
        pdf=method(pdf),
        cdf=tail(below, 0.0, 1.0),
        sf=tail(above, 1.0, 0.0),
        logcdf=tail(exact.get("logcdf", log_of(below, above)), -np.inf, 0.0),
        logsf=tail(exact.get("logsf", log_of(above, below)), 0.0, -np.inf),
    )


norm = _continuous(
    "norm",
    "",
    (-np.inf, np.inf),
    lambda z: (z * z + _LOG_2PI) / -2,
    sp.ndtr,
    lambda z: sp.ndtr(-z),
    logcdf=sp.log_ndtr,
    logsf=lambda z: sp.log_ndtr(-z),
)
t = _continuous("t", "df", (-np.inf, np.inf), log_t_density, sp.stdtr, lambda n, z: sp.stdtr(n, -z))
gamma = _continuous(
    "gamma",
    "a",
    (0, np.inf),
    log_gamma_density,
    sp.gammainc,
    sp.gammaincc,
    powers=lambda a: [a],
    pdf=gamma_density,
)
beta = _continuous(
    "beta",
    "a b",
    (0, 1),
    log_beta_density,
    sp.betainc,
    sp.betaincc,
    powers=lambda a, b: [a, b],
    pdf=beta_density,
)
chi2 = _continuous(
    "chi2",
    "df",
    (0, np.inf),
    lambda df, z: log_gamma_density(df / 2, z / 2) - math.log(2),
    lambda df, z: sp.gammainc(df / 2, z / 2),
    lambda df, z: sp.gammaincc(df / 2, z / 2),
    powers=lambda df: [df / 2],
    pdf=lambda df, x, scale: gamma_density(df / 2, x, 2 * scale),
)


def _counts(k: ArrayLike, mu: ArrayLike, loc: ArrayLike) -> tuple[Array, Array]:
    """The count `k - loc` and the rate, both NaN where the rate is invalid."""
    k, mu, loc = _doubles(k, mu, loc)
    return _valid(k - loc, mu >= 0), _valid(mu, mu >= 0)


def _impossible(k: Array) -> Array:
    """Where the count `k` has a probability of 0."""
    return (k < 0) | (k > np.floor(k)) | (k == np.inf)


def _poisson_logpmf(k: ArrayLike, mu: ArrayLike, loc: ArrayLike = 0) -> Array:
    k, mu = _counts(k, mu, loc)
    log = vanishing(sp.xlogy(k, mu) - mu - sp.gammaln(k + 1), mu, k, k)
    return _unless(_impossible(k), -np.inf, log)


def _poisson_pmf(k: ArrayLike, mu: ArrayLike, loc: ArrayLike = 0) -> Array:
    k, mu = _counts(k, mu, loc)
    return _unless(_impossible(k), 0.0, power_times_exp(mu, k, -mu - sp.gammaln(k + 1)))


def _poisson_tail(formula: Formula, at_low: float) -> Formula:
    """The cdf or the sf, from an incomplete gamma function and the value for a negative count."""

    def tail(k: ArrayLike, mu: ArrayLike, loc: ArrayLike = 0) -> Array:
        k, mu = _counts(k, mu, loc)
        inside = formula(stop_gradient(np.floor(k)) + 1, mu)
        return _unless(k < 0, at_low, _unless(k == np.inf, 1 - at_low, inside))

    return tail


poisson = _Distribution(
    "poisson",
    logpmf=_poisson_logpmf,
    pmf=_poisson_pmf,
    cdf=_poisson_tail(sp.gammaincc, 0.0),
    sf=_poisson_tail(sp.gammainc, 1.0),
)


def _dirichlet_terms(x: ArrayLike, alpha: ArrayLike) -> tuple[Array, Array, Array]:
    """The points as rows, the power of each coordinate, and the log of the normalising factor."""
    x, alpha = _doubles(x, alpha)
    if alpha.ndim != 1 or x.ndim not in (1, 2) or len(alpha) - len(x) not in (0, 1):
        raise ValueError(f"x {x.shape} needs as many rows as alpha {alpha.shape}, or one fewer")
    if len(x) < len(alpha):
        x = np.concatenate([x, 1 - x.sum(axis=0, keepdims=True)])
    alpha = refusing(alpha, alpha <= 0, "All parameters must be greater than 0")
    x = refusing(x, (x < 0) | (x > 1), "Each entry in 'x' must lie between 0 and 1")
    x = refusing(x, abs(x.sum(axis=0) - 1) > 1e-9, "The vector 'x' must lie within the simplex")
    return x.T, alpha - 1, sp.gammaln(alpha.sum()) - sp.gammaln(alpha).sum()


def _dirichlet_logpdf(x: ArrayLike, alpha: ArrayLike) -> Array:
    x, powers, log_factor = _dirichlet_terms(x, alpha)
    log = sp.xlogy(powers, x).sum(axis=-1) + log_factor
    if not backend.surely_all(x != 0):
        limits = log_limit(x, powers, powers.sum() + x.sum(axis=-1, keepdims=True))
        log = np.where(log == -np.inf, np.where(powers > 0, limits, 0).sum(axis=-1), log)
    return log.squeeze()


def _dirichlet_pdf(x: ArrayLike, alpha: ArrayLike) -> Array:
    x, powers, log_factor = _dirichlet_terms(x, alpha)
    terms, zero = sp.xlogy(powers, x), (x == 0) & (powers > 0)
    density = np.exp(terms.sum(axis=-1) + log_factor)
    if not backend.surely_all(np.logical_not(zero)):
        # Each factor that vanishes takes an equal part of the others, whose product may overflow.
        count = zero.sum(axis=-1, keepdims=True)
        rest = np.where(zero, 0, terms).sum(axis=-1, keepdims=True) + log_factor
        factors = np.where(zero, power_limit(x, powers, rest / count), 1)
        density = np.where(zero.any(axis=-1) & (density == 0), factors.prod(axis=-1), density)
    return density.squeeze()


dirichlet = _Distribution("dirichlet", logpdf=_dirichlet_logpdf, pdf=_dirichlet_pdf)


def _normal_parameters(
    x: ArrayLike, mean: ArrayLike | None, cov: ArrayLike | None
) -> tuple[Array, Array, Array]:
    """The point, the mean and the covariance as a full matrix, with SciPy's defaults."""
    given = mean is not None
    x, mean, cov = _doubles(x, 0 if mean is None else mean, 1 if cov is None else cov)
    n = mean.size if given else len(cov) if cov.ndim == 2 else 1
    if mean.ndim > 1 or cov.shape not in [(), (n,), (n, n)]:
        raise ValueError(f"a mean of shape {mean.shape} does not fit a cov of shape {cov.shape}")
    # Both triangles count, so that the gradient of a symmetric matrix is symmetric.
    return x, mean, (cov + cov.T) / 2 if cov.ndim == 2 else cov * constant(np.eye(n), cov)


def _singular_terms(rows: Array, cov: Array) -> Array:
    """Twice the negative log density, within the subspace that `cov` spans."""
    cutoff = 1e6 * float(np.finfo(float).eps)  # SciPy uses the same.
    spectrum = _decompositions.eigvalsh(cov)
    small = cutoff * abs(spectrum).max()
    cov = refusing(cov, spectrum < -small, "cov must be symmetric positive semidefinite")
    solved = rows @ _decompositions.pinv(cov, cutoff, hermitian=True)
    volume = np.where(spectrum > small, np.log(spectrum) + _LOG_2PI, 0).sum()
    strays = np.sqrt(((rows - solved @ cov) ** 2).sum(axis=-1)) >= 1e3 * small
    return _unless(strays & (spectrum[0] <= small), np.inf, (solved * rows).sum(axis=-1) + volume)


def _log_volume(factor: Array) -> Array:
    """The log of the determinant of `2 * pi * cov`, from the Cholesky factor of `cov`."""
    return len(factor) * _LOG_2PI + 2 * np.log(np.diag(factor)).sum()


def _normal_logpdf(
    x: ArrayLike,
    mean: ArrayLike | None = None,
    cov: ArrayLike | None = 1,
    allow_singular: bool = False,
) -> Array:
    x, mean, cov = _normal_parameters(x, mean, cov)
    centred = (x[..., None] if x.ndim < 2 and len(cov) == 1 else x) - mean
    centred = np.broadcast_to(centred, (*centred.shape[:-1], len(cov)))
    rows = centred.reshape((-1, len(cov)))
    if allow_singular:
        terms = _singular_terms(rows, cov)
    else:
        factor = _linalg.cholesky(cov)
        terms = (triangular(factor, rows.T, True, False) ** 2).sum(axis=0) + _log_volume(factor)
    return (terms / -2).reshape(centred.shape[:-1]).squeeze()


def _normal_entropy(mean: ArrayLike | None = None, cov: ArrayLike | None = 1) -> Array:
    cov = _normal_parameters(0, mean, cov)[2]
    return (len(cov) + _log_volume(_linalg.cholesky(cov))) / 2


multivariate_normal = _Distribution(
    "multivariate_normal",
    logpdf=_normal_logpdf,
    pdf=lambda *args, **kwargs: np.exp(_normal_logpdf(*args, **kwargs)),
    entropy=_normal_entropy,
)

methods.route_methods()
