"""Running sums, products and extremes along an `axis`, which is not negative."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Op
from autograd.core.partial import Partial, keep, select
from autograd.core.rules import Joint
from autograd.core.types import Array
from autograd.kernels import backend, linalg
from autograd.ops.array.indexing import ALL, getitem
from autograd.ops.families import batch_by_shifting, filled, linear
from autograd.ops.shape import cast, concatenate


def along(x: Array, axis: int, start: Any, stop: Any = None, step: Any = None) -> Array:
    """`x[start:stop:step]` on that axis."""
    return getitem(x, (*(ALL,) * axis, slice(start, stop, step)))


def flipped(x: Array, axis: int) -> Array:
    return along(x, axis, None, None, -1)


def padded(x: Array, axis: int, fill: Any, at_end: bool = False) -> Array:
    """`x` with one more element before it, or after it."""
    edge = filled((*x.shape[:axis], 1, *x.shape[axis + 1 :]), fill, x.dtype, x)
    return concatenate(axis, x, edge) if at_end else concatenate(axis, edge, x)


def delayed(x: Array, axis: int, fill: Any) -> Array:
    """Each element's predecessor, with `fill` for the first."""
    return along(padded(x, axis, fill), axis, 0, -1)


def surely_normal(x: Array) -> bool:
    """True only for a plain host array with no zero, subnormal, infinity or NaN."""
    return backend.surely_finite(x) and backend.surely_all(abs(x) >= np.finfo(x.dtype).tiny)


def _accumulate(ufunc: np.ufunc, x: Any, axis: int) -> Any:
    if backend.on_host(x):
        return ufunc.accumulate(x, axis)
    out, step = x.copy(), 1  # CuPy accumulates only sums and products
    while step < x.shape[axis]:
        later = along(out, axis, step)
        later[...] = ufunc(along(out, axis, 0, -step), later)
        step *= 2
    return out


def _samples(array: Any, real: bool = False) -> Iterable[tuple[Any, ...]]:
    for shape, axis in [((5,), 0), ((2, 3, 2), 1), ((2, 1), 1), ((2, 0), 1)]:
        yield array(*shape, real=real), axis


def _scan(
    name: str, forward: Callable[..., Any], vjp: Any, jvp: Any, real: bool = False, **record: Any
) -> Op:
    return define_op(
        name,
        forward,
        vjp=[vjp],
        jvp=[jvp],
        batch=batch_by_shifting(1),
        samples=lambda array: _samples(array, real),
        **record,
    )


def _reached(live: Array, axis: int) -> Array:
    """The elements at or before a live one."""
    return flipped(cummax(flipped(live, axis), axis), axis)


def _sums_to_end(g: Array, axis: int) -> Array:
    terms = (
        cast(g, linalg.dense.wider(g.dtype))
        if g.shape[axis] > linalg.dense.most_terms(g.dtype)
        else g
    )
    return cast(flipped(cumsum(flipped(terms, axis), axis), axis), g.dtype)


cumsum: Op = linear(
    "cumsum",
    lambda x, axis: x.cumsum(axis),
    _sums_to_end,
    exact=True,
    spread=_reached,
    batch=batch_by_shifting(1),
    samples=_samples,
)


def _carried(links: Array, y: Array) -> Array:
    return np.where(links, y, y.dtype.type(0)) if links.dtype == bool else links * y


def _solve_in_place(links: Any, y: Any) -> None:
    """Along the last axis. Merging neighbours halves the problem, so the work stays linear."""
    n = y.shape[-1]
    if n > 1:
        inner, outer, odd = links[..., ::2], links[..., 1::2], y[..., 1::2]
        odd += _carried(inner, y[..., : n - 1 : 2])
        _solve_in_place(outer[..., : n // 2 - 1] * inner[..., 1:], odd)
        y[..., 2::2] += _carried(outer, odd[..., : (n - 1) // 2])


def _recurrence(links: Any, x: Any, axis: int, backwards: bool) -> Any:
    out = x.astype(np.result_type(links, x), order="C")
    step = -1 if backwards else 1
    _solve_in_place(*[z.swapaxes(axis, -1)[..., ::step] for z in (links, out)])
    return out


def _ends(axis: int, backwards: bool) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The keys of the elements that the links lead from, and of those that they lead to."""
    earlier, later = (*(ALL,) * axis, slice(0, -1)), (*(ALL,) * axis, slice(1, None))
    return (later, earlier) if backwards else (earlier, later)


def _pull(g: Array, links: Array, axis: int, backwards: bool, live: Array) -> tuple[Array, Array]:
    """The gradient of a recurrence's `x`, and its mask."""
    if live is not None:
        paths = links if links.dtype == bool else filled(links.shape, True, bool, links)
        live = recurrence(paths, live, axis, not backwards)
        links = _carried(getitem(live, _ends(axis, backwards)[1]), links)
    return recurrence(links, g, axis, not backwards), live


def _recurrence_vjp(
    g: Array,
    links: Array,
    out: Array,
    axis: int,
    backwards: bool,
    live: Array,
    wanted: Sequence[bool],
) -> tuple[Array, Array]:
    d, live = _pull(g, links, axis, backwards, live)
    if not wanted[0]:
        return None, keep(d, live)
    source, target = _ends(axis, backwards)
    used = None if live is None else getitem(live, target)
    return keep(getitem(d, target) * getitem(out, source), used), keep(d, live)


def _by_links(t: Array, links: Array, out: Array, axis: int, backwards: bool) -> Array:
    if not out.size:
        return out
    added = padded(t * getitem(out, _ends(axis, backwards)[0]), axis, 0, at_end=backwards)
    return recurrence(links, added, axis, backwards)


# out[i + 1] = links[i] * out[i] + x[i + 1], or the same from the other end: the derivative of any
# scan. A boolean link that is False cuts the chain, so that not even a NaN passes.
recurrence: Op = define_op(
    "recurrence",
    _recurrence,
    vjp=Joint(_recurrence_vjp, "links x"),
    jvp=[_by_links, lambda t, links, axis, backwards: recurrence(links, t, axis, backwards)],
    batch=batch_by_shifting(2),
    samples=lambda array: [
        (array(6), array(7), 0, False),
        (array(3, 2), array(4, 2), 0, True),
        (array(2, 0), array(2, 1), 1, False),
        (np.array([True, False, True, True]), array(5), 0, True),
    ],
)


def _mend(d: Any, g: Any, x: Any, out: Any, axis: int) -> Any:
    with np.errstate(all="ignore"):
        quotient = _sums_to_end(g * out, axis) / np.where(x == 0, 1, x)
    in_range = (abs(out) >= np.finfo(d.dtype).tiny).all(axis, keepdims=True)
    after_zero = delayed(cumsum(x == 0, axis) > 0, axis, False)
    return np.where((in_range | after_zero) & np.isfinite(quotient), quotient, d)


# `d`, the gradient of a running product, put right where the product of the later factors alone
# has overflowed or underflowed.
_mended = define_op(
    "mended",
    _mend,
    vjp=[lambda g: g],
    jvp=[lambda t: t],
    spread=lambda live: live,
    exact=True,
    batch=batch_by_shifting(4),
    samples=lambda array: [(array(1), np.array([1]), np.array([0]), np.array([0]), 0)],
)


def _cumprod_vjp(g: Array, x: Array, out: Array, axis: int, live: Array) -> Array:
    if backend.on_host(g) and surely_normal(out):
        # Quicker, but only a first derivative can afford to divide: a second would cancel.
        terms = g * out
        if backend.surely_finite(d := _sums_to_end(terms, axis) / x):
            return d if live is None else Partial(d, _reached(live, axis))
    d, live = _pull(g, along(x, axis, 1), axis, False, live)
    return keep(_mended(d * delayed(out, axis, 1), g, x, out, axis), live)


def cumprod_tangent(t: Array, x: Array, out: Array, axis: int) -> Array:
    return recurrence(along(x, axis, 1), t * delayed(out, axis, 1), axis, False)


cumprod = _scan("cumprod", lambda x, axis: x.cumprod(axis), _cumprod_vjp, cumprod_tangent)


def _running_extreme(name: str, ufunc: np.ufunc, beaten: Callable[[Array, Array], Array]) -> Op:
    def winners(x: Array, out: Array, axis: int) -> tuple[Array, Array, Array]:
        """Which elements attain the record, where it stands, and how many share it so far."""
        chosen = np.logical_not(beaten(x, out))
        stands = np.logical_not(beaten(along(out, axis, 0, -1), along(out, axis, 1)))
        count = cast(recurrence(stands, cast(chosen, np.intp), axis, False), x.dtype)
        return chosen, stands, np.where(np.isnan(out), np.nan, count)

    def vjp(g: Array, x: Array, out: Array, axis: int, live: Array) -> Array:
        chosen, stands, count = winners(x, out, axis)
        parts = g / (count if live is None else np.where(live, count, 1))
        d, live = _pull(parts, stands, axis, False, live)
        return select(d, chosen if live is None else chosen & live)

    def jvp(t: Array, x: Array, out: Array, axis: int) -> Array:
        chosen, stands, count = winners(x, out, axis)
        return recurrence(stands, np.where(chosen, t, 0), axis, False) / count

    def has_ties(out: Array, x: Array, axis: int) -> Array:
        return (along(x, axis, 1) == along(out, axis, 0, -1)).any(axis, keepdims=True)

    return _scan(name, lambda x, axis: _accumulate(ufunc, x, axis), vjp, jvp, kink=has_ties)


cummax: Op = _running_extreme("cummax", np.maximum, operator.lt)
cummin = _running_extreme("cummin", np.minimum, operator.gt)


def _shares(x: Array, out: Array, axis: int) -> tuple[Array, Array]:
    """How much of each running total comes from the one before it, and from the new element."""
    old, new = along(out, axis, 0, -1), along(x, axis, 1)
    gap = np.where(np.isinf(new) & (new == old), 0, new - old)
    ahead = gap > 0
    small = np.exp(np.where(ahead, -gap, gap))
    whole = 1 + small
    fresh = along(padded(np.where(ahead, 1, small) / whole, axis, 1), axis, 0, x.shape[axis])
    return np.where(ahead, small, 1) / whole, fresh


def _cumlogaddexp_vjp(g: Array, x: Array, out: Array, axis: int, live: Array) -> Array:
    links, fresh = _shares(x, out, axis)
    d, live = _pull(g, links, axis, False, live)
    return keep(d * fresh, live)


def _cumlogaddexp_jvp(t: Array, x: Array, out: Array, axis: int) -> Array:
    links, fresh = _shares(x, out, axis)
    return recurrence(links, t * fresh, axis, False)


cumlogaddexp = _scan(
    "cumlogaddexp",
    lambda x, axis: _accumulate(np.logaddexp, x, axis),
    _cumlogaddexp_vjp,
    _cumlogaddexp_jvp,
    real=True,
)
