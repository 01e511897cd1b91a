"""Distributions of `scipy.stats`. As there, results are in double precision."""

import functools
import importlib
import inspect
import math
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.stats

from autograd.core.operands import as_array
from autograd.core.tensor import Array, raw
from autograd.kernels import backend
from autograd.ops.families import constant
from autograd.ops.shape import cast, stop_gradient
from autograd.scipy._bridge import instead_of, is_plain, refusing, rest_of
from autograd.scipy._linalg_ops import triangular
from autograd.scipy._special_ops import log_beta_density, log_gamma_density, log_t_density, sp

__all__ = ["beta", "chi2", "dirichlet", "gamma", "multivariate_normal", "norm", "poisson", "t"]

__getattr__ = rest_of(scipy.stats)

Formula = Callable[..., Array]
_LOG_2PI = math.log(2 * math.pi)


class _Distribution(types.ModuleType):
    """SciPy's distribution with some methods replaced. It can be imported as a module too."""

    def __init__(self, name: str, **methods: Formula) -> None:
        super().__init__(f"{__name__}.{name}")
        self._original = original = getattr(scipy.stats, name)
        vars(self).update(__getattr__=rest_of(original), __all__=sorted(methods))
        for method, formula in methods.items():
            either = vars(self)[method] = instead_of(getattr(original, method))(_quiet(formula))
            either.__name__, either.__qualname__ = method, f"{name}.{method}"  # for pickle
        sys.modules[self.__name__] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        plain = self._original(*args, **kwargs) if is_plain(args, kwargs) else None
        return _Frozen(self, args, kwargs, plain)


class _Frozen:
    """A distribution with its parameters given."""

    _reachable = ("_args", "_kwargs")  # what a `jit` around it must guard

    def __init__(self, family: _Distribution, args: Any, kwargs: Any, plain: Any) -> None:
        self._family, self._args, self._kwargs, self._plain = family, args, kwargs, plain

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._plain is not None and name not in self._family.__all__:
            return getattr(self._plain, name)
        method = getattr(self._family, name)
        parameters = {key: value for key, value in self._kwargs.items() if key != "seed"}

        def bound(*args: Any, **kwargs: Any) -> Any:
            if self._plain is not None and is_plain(args, kwargs):
                return getattr(self._plain, name)(*args, **kwargs)
            return method(*args, *self._args, **parameters, **kwargs)

        return bound


def _quiet(formula: Formula) -> Formula:
    @functools.wraps(formula)
    def quiet(*args: Any, **kwargs: Any) -> Array:
        with np.errstate(all="ignore"):  # formulas also run where their results are not used
            out = formula(*args, **kwargs)
        return out if out.ndim else out[()]

    return quiet


def _doubles(*values: Any) -> list[Array]:
    """The values as float64 arrays, all in one place."""
    arrays = [as_array(x) for x in values]
    if any(x.dtype.kind == "c" for x in arrays):
        raise TypeError("a distribution takes real arguments: pass the .real part")
    like = next((x for x in arrays if backend.on_device(raw(x))), None)
    return [constant(cast(x, np.float64), like) if is_plain(x) else cast(x, float) for x in arrays]


def _valid(x: Array, allowed: Array) -> Array:
    """`x`, with NaN for its value and its slope where it is not `allowed`."""
    return x if backend.surely_all(allowed) else x * np.where(allowed, 1.0, np.nan)


def _unless(outside: Array, fill: Any, x: Array) -> Array:
    return x if backend.surely_all(np.logical_not(outside)) else np.where(outside, fill, x)


@functools.cache
def _signature(shape_names: str) -> inspect.Signature:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    required = [inspect.Parameter(name, kind) for name in ["x", *shape_names.split()]]
    optional = [inspect.Parameter(k, kind, default=v) for k, v in [("loc", 0), ("scale", 1)]]
    return inspect.Signature(required + optional)


def _continuous(
    name: str,
    shape_names: str,
    support: tuple[float, float],
    log_density: Formula,
    below: Formula,
    above: Formula,
    **exact: Formula,
) -> _Distribution:
    """A family from its standard member. Each formula takes the shapes, and then the point."""
    low, high = support

    def method(formula: Callable[[Array, Array, Array, list[Array]], Array]) -> Formula:
        def evaluate(*args: Any, **kwargs: Any) -> Array:
            bound = _signature(shape_names).bind(*args, **kwargs)
            bound.apply_defaults()
            x, *shapes, loc, scale = _doubles(*bound.args)
            scale, *shapes = [_valid(p, p > 0) for p in (scale, *shapes)]
            for p in shapes:  # so that a bad shape shows outside the support too
                scale = _valid(scale, p > 0)
            return formula(x, loc, scale, shapes)

        return evaluate

    def logpdf(x: Array, loc: Array, scale: Array, shapes: list[Array]) -> Array:
        z = (x - loc) / scale
        return _unless((z < low) | (z > high), -np.inf, log_density(*shapes, z) - np.log(scale))

    def pdf(*args: Any) -> Array:
        log = logpdf(*args)
        return _unless(log == -np.inf, 0.0, np.exp(log))

    def tail(formula: Formula, at_low: float, at_high: float) -> Formula:
        def evaluate(x: Array, loc: Array, scale: Array, shapes: list[Array]) -> Array:
            z = (x - loc) / scale
            return _unless(z <= low, at_low, _unless(z >= high, at_high, formula(*shapes, z)))

        return method(evaluate)

    def log_of(this: Formula, other: Formula) -> Formula:
        def log(*args: Array) -> Array:
            share = this(*args)
            return np.where(share < 0.5, np.log(share), np.log1p(-other(*args)))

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
gamma = _continuous("gamma", "a", (0, np.inf), log_gamma_density, sp.gammainc, sp.gammaincc)
beta = _continuous("beta", "a b", (0, 1), log_beta_density, sp.betainc, sp.betaincc)
chi2 = _continuous(
    "chi2",
    "df",
    (0, np.inf),
    lambda df, z: log_gamma_density(df / 2, z / 2) - math.log(2),
    lambda df, z: sp.gammainc(df / 2, z / 2),
    lambda df, z: sp.gammaincc(df / 2, z / 2),
)


def _counts(k: Any, mu: Any, loc: Any) -> tuple[Array, Array]:
    k, mu, loc = _doubles(k, mu, loc)
    return _valid(k - loc, mu >= 0), _valid(mu, mu >= 0)


def _poisson_logpmf(k: Any, mu: Any, loc: Any = 0) -> Array:
    k, mu = _counts(k, mu, loc)
    impossible = (k < 0) | (k > np.floor(k)) | (k == np.inf)
    return _unless(impossible, -np.inf, sp.xlogy(k, mu) - mu - sp.gammaln(k + 1))


def _poisson_tail(formula: Formula, at_low: float) -> Formula:
    def tail(k: Any, mu: Any, loc: Any = 0) -> Array:
        k, mu = _counts(k, mu, loc)
        inside = formula(stop_gradient(np.floor(k)) + 1, mu)
        return _unless(k < 0, at_low, _unless(k == np.inf, 1 - at_low, inside))

    return tail


poisson = _Distribution(
    "poisson",
    logpmf=_poisson_logpmf,
    pmf=lambda k, mu, loc=0: np.exp(_poisson_logpmf(k, mu, loc)),
    cdf=_poisson_tail(sp.gammaincc, 0.0),
    sf=_poisson_tail(sp.gammainc, 1.0),
)


def _dirichlet_logpdf(x: Any, alpha: Any) -> Array:
    x, alpha = _doubles(x, alpha)
    if alpha.ndim != 1 or x.ndim not in (1, 2) or len(alpha) - len(x) not in (0, 1):
        raise ValueError(f"x {x.shape} needs as many rows as alpha {alpha.shape}, or one fewer")
    if len(x) < len(alpha):
        x = np.concatenate([x, 1 - x.sum(axis=0, keepdims=True)])
    alpha = refusing(alpha, alpha <= 0, "All parameters must be greater than 0")
    x = refusing(x, (x < 0) | (x > 1), "Each entry in 'x' must lie between 0 and 1")
    x = refusing(x, abs(x.sum(axis=0) - 1) > 1e-9, "The vector 'x' must lie within the simplex")
    log_volume = sp.gammaln(alpha).sum() - sp.gammaln(alpha.sum())
    return (sp.xlogy(alpha - 1, x.T).sum(axis=-1) - log_volume).squeeze()


dirichlet = _Distribution(
    "dirichlet",
    logpdf=_dirichlet_logpdf,
    pdf=lambda x, alpha: np.exp(_dirichlet_logpdf(x, alpha)),
)


def _normal_parameters(x: Any, mean: Any, cov: Any) -> tuple[Array, Array, Array]:
    given = mean is not None
    x, mean, cov = _doubles(x, mean if given else 0, 1 if cov is None else cov)
    n = mean.size if given else len(cov) if cov.ndim == 2 else 1
    if mean.ndim > 1 or cov.shape not in [(), (n,), (n, n)]:
        raise ValueError(f"a mean of shape {mean.shape} does not fit a cov of shape {cov.shape}")
    # Both triangles count, so that the gradient of a symmetric matrix is symmetric.
    return x, mean, (cov + cov.T) / 2 if cov.ndim == 2 else cov * constant(np.eye(n), cov)


def _singular_terms(rows: Array, cov: Array) -> Array:
    """Twice the negative log density, within the subspace that `cov` spans."""
    cutoff = 1e6 * float(np.finfo(float).eps)  # SciPy's
    spectrum = np.linalg.eigvalsh(cov)
    small = cutoff * abs(spectrum).max()
    cov = refusing(cov, spectrum < -small, "cov must be symmetric positive semidefinite")
    solved = rows @ np.linalg.pinv(cov, cutoff, hermitian=True)
    volume = np.where(spectrum > small, np.log(spectrum) + _LOG_2PI, 0).sum()
    strays = np.sqrt(((rows - solved @ cov) ** 2).sum(axis=-1)) >= 1e3 * small
    return _unless(strays & (spectrum[0] <= small), np.inf, (solved * rows).sum(axis=-1) + volume)


def _log_volume(factor: Array) -> Array:
    return len(factor) * _LOG_2PI + 2 * np.log(np.diag(factor)).sum()


def _normal_logpdf(x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Array:
    x, mean, cov = _normal_parameters(x, mean, cov)
    centred = (x[..., None] if x.ndim < 2 and len(cov) == 1 else x) - mean
    centred = np.broadcast_to(centred, (*centred.shape[:-1], len(cov)))
    rows = centred.reshape((-1, len(cov)))
    if allow_singular:
        terms = _singular_terms(rows, cov)
    else:
        factor = np.linalg.cholesky(cov)
        terms = (triangular(factor, rows.T, True, False) ** 2).sum(axis=0) + _log_volume(factor)
    return (terms / -2).reshape(centred.shape[:-1]).squeeze()


def _normal_entropy(mean: Any = None, cov: Any = 1) -> Array:
    cov = _normal_parameters(0, mean, cov)[2]
    return (len(cov) + _log_volume(np.linalg.cholesky(cov))) / 2


multivariate_normal = _Distribution(
    "multivariate_normal",
    logpdf=_normal_logpdf,
    pdf=lambda *args, **kwargs: np.exp(_normal_logpdf(*args, **kwargs)),
    entropy=_normal_entropy,
)
