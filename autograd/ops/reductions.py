"""Ops that reduce `x` over `axes`, a sorted tuple with no negative entry."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.partial import select
from autograd.core.tensor import Array, Shape
from autograd.ops.families import batch_by_shifting, linear
from autograd.ops.shape import cast, expand, reshape

Axes = tuple[int, ...]


def kept(y: Array, x_shape: Shape, axes: Axes) -> Array:
    """A reduction's result or gradient, with ones in place of the reduced axes."""
    if y.ndim == len(x_shape) or not y.ndim:
        return y
    return reshape(y, tuple([1 if k in axes else n for k, n in enumerate(x_shape)]))


def spread_back(g: Array, x_shape: Shape, axes: Axes) -> Array:
    return expand(kept(g, x_shape, axes), x_shape)


def reduction_samples(array: Any) -> Iterable[tuple[Any, ...]]:
    yield array(2, 3), (0, 1), False
    yield array(2, 3, 2), (1,), False
    yield array(2, 3, 2), (0, 2), True
    yield array(0, 2), (1,), False
    yield array(), (), False


def reduction(name: str, forward: Callable[..., Any], *vjp: Any, **record: Any) -> Op:
    """An op with the arguments `(x, axes, keepdims)`."""
    record.setdefault("samples", reduction_samples)
    return Op(name, forward, vjp=vjp, spread=kept, batch=batch_by_shifting(1), **record)


total = linear(
    "sum",
    lambda x, axes, keepdims: x.sum(axis=axes, keepdims=keepdims),
    spread_back,
    exact=True,
    spread=kept,
    batch=batch_by_shifting(1),
    samples=lambda array: [*reduction_samples(array), (array(2, 0), (1,), False)],
)


def _extremum(name: str, beaten: Callable[[Array, Array], Array]) -> Op:
    def winners(x: Array, out: Array, axes: Axes) -> tuple[Array, Array]:
        """Which elements attain the result, and the part that each of them has in it."""
        best = kept(out, x.shape, axes)
        chosen = np.logical_not(beaten(x, best))
        count = cast(total(chosen, axes, True), x.dtype)
        return chosen, np.where(np.isnan(best), np.nan, 1 / count)

    def vjp(g: Array, x: Array, out: Array, axes: Axes) -> Array:
        chosen, part = winners(x, out, axes)
        return select(kept(g, x.shape, axes) * part, chosen)

    def jvp(t: Array, x: Array, out: Array, axes: Axes, keepdims: bool) -> Array:
        chosen, part = winners(x, out, axes)
        return total(np.where(chosen, t, 0) * part, axes, keepdims)

    def forward(x: Any, axes: Axes, keepdims: bool) -> Any:
        return getattr(x, name)(axis=axes, keepdims=keepdims)

    return reduction(name, forward, vjp, jvp=[jvp])


largest = _extremum("max", lambda x, best: x < best)
smallest = _extremum("min", lambda x, best: x > best)
any_of = reduction("any", lambda x, axes, keepdims: x.any(axis=axes, keepdims=keepdims))
all_of = reduction("all", lambda x, axes, keepdims: x.all(axis=axes, keepdims=keepdims))
