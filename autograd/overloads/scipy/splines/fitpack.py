"""FITPACK's curves: `splev` and its kin, `splrep`, `splprep` and `UnivariateSpline`.

The compiled routines differ between versions of SciPy, so the rules are for the functions above
them. A fit first runs SciPy's own on blank values, which checks the arguments and fills in all that
does not depend on the values.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.interpolate

from autograd.core import trees
from autograd.core.tensor import decided
from autograd.core.types import Array
from autograd.overloads.scipy.arrays import double, with_ndim
from autograd.overloads.scipy.bridge import NoRuleError, refusing
from autograd.overloads.scipy.splines import basis
from autograd.overloads.scipy.splines.bsplines import finite
from autograd.overloads.scipy.splines.roots import moving
from autograd.overloads.scipy.stand_ins import private, stands_in
from autograd.overloads.scipy.taps import along
from autograd.source import leftovers
from autograd.source.calls import callee
from autograd.source.lifting import lifted


def _python(name: str) -> Any:
    return private(f"interpolate._fitpack_impl:{name}")[0]


def _for_each_curve(tck: Sequence[Any], fn: Callable[[Array, Array, int], object]) -> object:
    """`fn(t, c, k)`, or a list with that for each coordinate of a parametric curve."""
    t, c, k = double(tck[0]), double(tck[1]), tck[2]
    return fn(t, c, k) if c.ndim == 1 else [_for_each_curve((t, row, k), fn) for row in c]


@stands_in(_python("splev"))
def _splev(x: Array, tck: Sequence[Any], der: int = 0, ext: int = 0) -> object:
    """Outside the domain, `ext` asks for the polynomial, zero, an error or the value at the end."""
    if not 0 <= der <= tck[2] or ext not in (0, 1, 2, 3):
        raise ValueError(f"splev needs 0 <= der <= {tck[2]} and 0 <= ext <= 3")
    x = double(x)

    def evaluate(t: Array, c: Array, k: int) -> Array:
        at = x.ravel()
        outside = (at < t[k]) | (at > t[-k - 1])
        y = along(
            c, basis.basis(t, k, basis.clamped(t, k, at) if ext == 3 and not der else at, der)
        )
        if ext == 2:
            y = refusing(y, outside, "Found x value not in the domain")
        return (np.where(outside, 0.0, y) if ext == 1 else y).reshape(x.shape)

    return _for_each_curve(tck, evaluate)


@stands_in(_python("splint"))
def _splint(a: Array, b: Array, tck: Sequence[Any], full_output: int = 0) -> object:
    def integrate(t: Array, c: Array, k: int) -> object:
        each = basis.integrals(t, k, double(a), double(b))
        total = each @ c[: each.shape[0]]
        if not full_output or double(tck[1]).ndim > 1:
            return total
        length = len(_python("splint")(0.0, 0.0, (decided(t), np.zeros(t.shape), k), True)[1])
        return total, np.pad(each, (0, length - each.shape[0]))

    return _for_each_curve(tck, integrate)


@stands_in(_python("spalde"))
def _spalde(x: Array, tck: Sequence[Any]) -> object:
    def derivatives(t: Array, c: Array, k: int) -> object:
        at = double(x).ravel()
        y = np.stack([along(c, basis.basis(t, k, at, nu)) for nu in range(k + 1)], axis=1)
        y = refusing(y, ~basis.within(t, k, at), "Invalid input data. t(k)<=x<=t(n-k+1) must hold.")
        return list(y) if at.shape[0] > 1 else y[0]

    return _for_each_curve(tck, derivatives)


@stands_in(_python("sproot"))
def _sproot(tck: Sequence[Any], mest: int = 10) -> object:
    def solve(t: Array, c: Array, k: int) -> Array:
        roots = _python("sproot")((decided(t), decided(c), k), mest)
        return moving(roots, lambda at, nu: along(c, basis.basis(t, k, at, nu)))

    return _for_each_curve(tck, solve)


def no_smoothing(name: str) -> NoRuleError:
    return NoRuleError(
        f"scipy.interpolate.{name} has no derivative when it smooths, because it then chooses its "
        "knots from the data. Pass s=0 to interpolate, or fit with fixed knots."
    )


def plain_options(given: Any) -> Any:
    return trees.replace(decided, given)


class _Fit(NamedTuple):
    t: Array
    c: Array  # Its first axis goes with the B-splines.
    residual: Array | float  # The sum of the weighted squares.


def _fit(
    name: str, x: Array, y: Array, w: Any, k: int, ends: Any, inner: Any, periodic: bool
) -> _Fit:
    """The spline through the data, or with the knots `inner` the one that is nearest to them."""
    start, end = (x[i] if ends[i] is None else double(ends[i]) for i in (0, -1))
    if periodic and inner is not None:
        raise NoRuleError(f"scipy.interpolate.{name} has no derivative with both per and t")
    if periodic:  # FITPACK reads the first value in place of the last.
        fit = callee(scipy.interpolate.make_interp_spline)
        spline = fit(x, np.concatenate([y[:-1], y[:1]]), k, bc_type="periodic", check_finite=False)
        t, c, _ = map(lifted, callee(getattr)(spline, "tck"))
        if k == 1:
            t = np.concatenate([x[-2:-1] - (x[-1] - x[0]), x, x[1:2] + (x[-1] - x[0])])
        return _Fit(t, c, 0.0)
    if inner is None:
        t = basis.interpolation_knots(x, k, start, end)
        return _Fit(t, basis.interpolating(t, k, x, y), 0.0)
    t, w = (
        basis.with_ends(double(inner), k, start, end),
        double(np.ones(x.shape) if w is None else w),
    )
    c = basis.least_squares(t, k, x, y, w)
    misses = (along(c, basis.basis(t, k, x)) - y) * with_ndim(w, y.ndim)
    return _Fit(t, c, np.sum(misses**2))


def _bound(function: Any, args: Sequence[object], kwargs: dict[str, object]) -> dict[str, Any]:
    """The arguments of a call by name, with the defaults."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return dict(bound.arguments)


def _with_blanks(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a fit as plain values, with zeros in place of the data."""
    return plain_options({**given, "y": np.zeros(double(given["y"]).shape)})


@stands_in(_python("splrep"))
def _splrep(*args: object, **kwargs: object) -> object:
    p = _bound(_python("splrep"), args, kwargs)
    smooths = p["w"] is not None if p["s"] is None else p["s"] != 0
    if smooths and p["t"] is None:
        raise no_smoothing("splrep")
    blank = _python("splrep")(**_with_blanks(p))
    if p["full_output"] and blank[2] > 0:
        raise ValueError(blank[3])
    x, y, k = double(p["x"]), double(p["y"]), p["k"]
    t, c, residual = _fit("splrep", x, y, p["w"], k, (p["xb"], p["xe"]), p["t"], p["per"])
    tck = t, np.pad(c, (0, k + 1)), k
    return (tck, residual, *blank[2:]) if p["full_output"] else tck


@stands_in(_python("splprep"))
def _splprep(*args: object, **kwargs: object) -> object:
    p = _bound(_python("splprep"), args, kwargs)
    if p["task"] == 1 or (p["task"] == 0 and (p["s"] is None or p["s"] != 0)):
        raise no_smoothing("splprep")
    points, k = double(p["x"]), p["k"]
    blank = _python("splprep")(**plain_options({**p, "x": np.array(decided(points))}))
    if p["full_output"] and blank[2] > 0:
        raise ValueError(blank[3])
    y = np.concatenate([points.T[:-1], points.T[:1]]) if p["per"] else points.T
    if p["u"] is None:
        lengths = np.cumsum(np.linalg.norm(np.diff(y, axis=0), axis=1))
        u, ends = np.pad(lengths / lengths[-1], (1, 0)), (None, None)
    else:
        u, ends = double(p["u"]), (p["ub"], p["ue"])
    inner = double(p["t"])[k + 1 : -k - 1] if p["task"] == -1 else None
    t, c, residual = _fit("splprep", u, y, p["w"], k, ends, inner, p["per"])
    curve = [t, list(c.T), k], u
    return (curve, residual, *blank[2:]) if p["full_output"] else curve


def _construct(init: Any, self: Any, /, *args: object, **kwargs: object) -> None:
    """The constructor `init` of `UnivariateSpline` or of one of its subclasses."""
    p = _bound(init, (None, *args), kwargs)
    if (s := p.get("s", 0)) is None or s != 0:
        raise no_smoothing("UnivariateSpline")
    init(**{**_with_blanks(p), "self": self})
    x, y, k = double(p["x"]), finite(double(p["y"]), p["check_finite"]), p["k"]
    t, c, residual = _fit("UnivariateSpline", x, y, p["w"], k, p["bbox"], p.get("t"), False)
    c, data = np.pad(c, (0, k + 1)), self._data
    self._data = (x, y, *data[2:8], t, c, residual, *data[11:])
    self._eval_args = t, c, k
    leftovers.note(self)


for _name in ("UnivariateSpline", "InterpolatedUnivariateSpline", "LSQUnivariateSpline"):
    _init = getattr(scipy.interpolate, _name).__init__
    stands_in(_init)(functools.partial(_construct, _init))
