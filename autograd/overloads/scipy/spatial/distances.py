"""Tables of distances. A distance of zero is a kink, whose slope is taken to be zero."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.spatial
from numpy.typing import ArrayLike
from scipy.spatial import distance

from autograd.core.operands import floating
from autograd.core.tensor import ACTIVE, Tensor, enclosing
from autograd.core.types import Array
from autograd.engine.mutation import buffers
from autograd.kernels import backend
from autograd.ops.families import elementwise
from autograd.ops.shape import stop_gradient
from autograd.overloads.protocols import run_plain
from autograd.overloads.python.numbers import as_number
from autograd.overloads.scipy.answers import answer, computed, rule_of
from autograd.overloads.scipy.arrays import rows
from autograd.overloads.scipy.bridge import instead_of
from autograd.source.following import call_back

# Above this many coordinates, Euclidean distances are differentiated through matrix products, which
# need no array of all the differences.
_FEW_COORDINATES = 4


class _Pairs:
    """The pairs of a row of `x` and one of `y`, or without `y` the pairs of rows of `x`."""

    def __init__(self, x: Array, y: Array | None) -> None:
        self.x, self.y = x, x if y is None else y
        self.points = x if y is None else np.concatenate([x, y])
        self.chosen = np.triu_indices(len(x), 1) if y is None else None

    def spread(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Data for the rows of either side, arranged to broadcast to the pairs."""
        if self.chosen is None:
            return x[:, None], y[None]
        return x[self.chosen[0]], y[self.chosen[1]]

    def sides(self) -> tuple[Array, Array]:
        return self.spread(self.x, self.y)

    def dots(self, x: Array, y: Array) -> Array:
        table = x @ y.T
        return table if self.chosen is None else table[self.chosen]

    def differences(self) -> Array:
        return np.subtract(*self.sides())

    def roots(self, value: Array, weighted: Callable[[Array], Array]) -> Array:
        """The square roots of the `squares`, which are known to be the constant `value`."""

        def gaps() -> Array:
            return np.subtract(
                *self.spread(*[_along_a_line(weighted(z)) for z in (self.x, self.y)])
            )

        return _with_kinks(root(value, self.squares(weighted)), value, gaps)

    def squares(self, weighted: Callable[[Array], Array]) -> Array:
        """`d . weighted(d)` for each difference `d`. The map `weighted` is linear and symmetric."""
        if self.x.shape[1] <= _FEW_COORDINATES:
            d = self.differences()
            return (d * weighted(d)).sum(axis=-1)
        # The products would lose the digits of points that are far from the origin.
        points = stop_gradient(self.points)
        centre = np.median(np.where(np.isfinite(points), points, 0), axis=0)
        x, y = self.x - centre, self.y - centre
        lengths = self.spread(*[(z * weighted(z)).sum(axis=-1) for z in (x, y)])
        return np.add(*lengths) - self.dots(2 * weighted(x), y)


def root(value: Array, power: Array, p: Any = 2) -> Array:
    """The `p`-th root of `power`, which is known to be the constant `value`."""
    is_zero = value == 0
    power = np.where(is_zero, 1, power)
    if isinstance(p, int) and p == 2:
        return np.where(is_zero, 0, np.sqrt(answer(np.where(is_zero, 1, value**2), power)))
    return np.where(is_zero, 0, power ** (1 / p))


_kink = elementwise(
    lambda x: np.abs(x),
    lambda g, x: g * np.sign(x),
    name="distance",
    c="fabs(x)",
    kink=lambda out, x: x == 0,
)


def _along_a_line(x: Array) -> Array:
    """The position of each row of `x` along a direction that no data is likely to single out."""
    return (x * np.random.default_rng(0).uniform(1, 2, x.shape[-1]).astype(x.dtype)).sum(axis=-1)


def _with_kinks(found: Array, value: Array, gaps: Callable[[], Array]) -> Array:
    """The distances `found`, with a kink that `engine.kinks` can check wherever `value` is zero.

    The `gaps` are linear in the differences, so they stay still between a point and itself.
    """
    traces = [trace for trace in enclosing(ACTIVE.get()) if not trace.batched]
    if (len(traces) == 1 and traces[0].differentiates) or backend.surely_all(value != 0):
        return found
    gap = gaps()
    return np.where(value == 0, _kink(gap - stop_gradient(gap)), found)


def length(value: Array, d: Array, p: Any, w: Any = 1) -> Array:
    """The weighted `p`-norm of the last axis of `d`, which is known to be the constant `value`."""
    d = abs(d) if d.dtype.kind == "c" else d
    if p == np.inf:
        return np.where(np.greater(w, 0), abs(d), 0).max(axis=-1)
    if isinstance(p, int | float) and p == 2:
        found = root(value, (w * d * d).sum(axis=-1))
    else:
        # Where a coordinate is zero, its power has a curvature only if that is a square.
        powers = np.where(d == 0, (p == 2) * d * d, abs(np.where(d == 0, 1, d)) ** p)
        found = root(value, (w * powers).sum(axis=-1), p)
    return _with_kinks(found, value, lambda: _along_a_line(w * d))


def _cosines(pairs: _Pairs, w: Any, is_centred: bool) -> Array:
    def unit(x: Array) -> Array:
        if is_centred:
            x = x - np.average(x, axis=1, weights=w * np.ones(x.shape[1]), keepdims=True)
        return x / np.sqrt((w * x * x).sum(axis=1, keepdims=True))

    return pairs.dots(w * unit(pairs.x), unit(pairs.y))


def _formula(value: Array, name: str, pairs: _Pairs, options: dict[str, Any]) -> Array | None:
    """The distances as a function of the points and the options, if they have a derivative."""
    w, p, matrix, variances = (options.get(key) for key in ("w", "p", "VI", "V"))
    w = 1 if w is None else floating(w)
    match name:
        case "sqeuclidean":
            return pairs.squares(lambda d: w * d)
        case "euclidean":
            return pairs.roots(value, lambda d: w * d)
        case "seuclidean":
            v = pairs.points.var(axis=0, ddof=1) if variances is None else floating(variances)
            return pairs.roots(value, lambda d: d / v)
        case "mahalanobis":
            if matrix is None:
                matrix = np.linalg.inv(np.atleast_2d(np.cov(pairs.points.T)))
            form = np.atleast_2d(floating(matrix))
            return pairs.roots(value, lambda d: d @ ((form + form.T) / 2))
        case "minkowski":
            return length(value, pairs.differences(), 2 if p is None else p, w)
        case "cityblock":
            return (w * abs(pairs.differences())).sum(axis=-1)
        case "chebyshev":
            return length(value, pairs.differences(), np.inf, w)
        case "cosine" | "correlation":
            return 1 - _cosines(pairs, w, options.get("centered", name == "correlation"))
    u, v = pairs.sides()
    match name:
        case "braycurtis":
            return (w * abs(u - v)).sum(axis=-1) / (w * abs(u + v)).sum(axis=-1)
        case "canberra":
            sizes = abs(u) + abs(v)
            return (w * abs(u - v) / np.where(sizes == 0, 1, sizes)).sum(axis=-1)
        case "hamming":
            return (w * (u != v)).sum(axis=-1) / np.sum(w * np.ones(u.shape[-1]))
        case "jensenshannon":
            found = np.where(value == 0, 0, call_back(distance.jensenshannon, u, v, axis=-1))
            return _with_kinks(
                found, value, lambda: np.subtract(*[_along_a_line(z) / z.sum(-1) for z in (u, v)])
            )
    return None


def _table(name: str, points: list[ArrayLike], metric: Any, options: dict[str, Any]) -> Array:
    """The result of SciPy's function `name`, for one or two sets of `points`."""
    original, sets = getattr(distance, name), [floating(x) for x in points]
    if callable(metric):
        shape = computed(original, *sets, lambda u, v: 0.0).shape
        u, v = _Pairs(sets[0], sets[1] if sets[1:] else None).sides()
        u, v = (x.reshape(-1, x.shape[-1]) for x in np.broadcast_arrays(u, v))
        found = [call_back(metric, *pair, **options) for pair in zip(u, v, strict=True)]
        return floating(found).astype(np.float64).reshape(shape)
    value = computed(original, *sets, metric, **options)
    if not value.size:
        return value
    sets = [x.real.astype(value.dtype) for x in sets]
    known = distance._METRIC_ALIAS[metric.lower().removeprefix("test_")].canonical_name
    with np.errstate(all="ignore"):
        formula = _formula(value, known, _Pairs(sets[0], sets[1] if sets[1:] else None), options)
    if formula is None:
        return run_plain(original, [*sets, metric], options, constant=False)
    return answer(value, formula)


def _delivered(table: Array, out: Array | None) -> Array:
    if out is None:
        return table
    if (out.shape, out.dtype) != (table.shape, table.dtype):
        raise ValueError(f"out must have the shape {table.shape} and the dtype {table.dtype}")
    (out if isinstance(out, Tensor) else buffers.window(out))[...] = table
    return out


@instead_of(distance.cdist)
def cdist(
    XA: ArrayLike,
    XB: ArrayLike,
    metric: Any = "euclidean",
    *,
    out: Array | None = None,
    **kwargs: Any,
) -> Array:
    """SciPy's `cdist`, with derivatives."""
    return _delivered(_table("cdist", [XA, XB], metric, kwargs), out)


@instead_of(distance.pdist)
def pdist(
    X: ArrayLike, metric: Any = "euclidean", *, out: Array | None = None, **kwargs: Any
) -> Array:
    """SciPy's `pdist`, with derivatives."""
    return _delivered(_table("pdist", [X], metric, kwargs), out)


@rule_of(distance.squareform, X=-1)
def squareform(value: Array, X: Array) -> Array:
    if X.ndim == 2:
        return answer(value, X[np.triu_indices(len(X), 1)])
    positions = distance.squareform(np.arange(1, X.size + 1))
    return answer(value, np.pad(X, (1, 0))[positions])


@rule_of(distance.directed_hausdorff, u=-1, v=-1)
def directed_hausdorff(value: tuple[Any, ...], u: Array, v: Array) -> tuple[Any, ...]:
    d = rows(u, value[1]) - rows(v, value[2])
    return as_number(answer(value[0], length(value[0], d, 2))), *value[1:]


def minkowski_distance(value: Array, x: Array, y: Array, p: Any) -> Array:
    return answer(value, length(value, x - y, p))


def distance_matrix(value: Array, x: Array, y: Array, p: Any) -> Array:
    return answer(value, length(value, x[:, None] - y, p))


# SciPy writes these two in Python, but with a root whose slope is NaN at a distance of zero. It has
# deprecated them, so they may be missing.
for _rule in (minkowski_distance, distance_matrix):
    if hasattr(scipy.spatial, _rule.__name__):
        rule_of(getattr(scipy.spatial, _rule.__name__), x=-1, y=-1)(_rule)
