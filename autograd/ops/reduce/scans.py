"""Running sums, products and extremes along an `axis`, which is not negative.

The derivative of every scan is a linear recurrence, so they all share the op `recurrence`. The
module starts with the helpers for slicing and shifting along an axis, which other ops use too.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op, Record, ResultRule
from autograd.core.partial import Gradient, Partial, keep, select
from autograd.core.rules import Joint, Rule
from autograd.core.types import Array, ArrayType, NDArray, Number, Shaped
from autograd.kernels import backend, linalg
from autograd.ops.array.indexing import ALL, getitem
from autograd.ops.families import batch_by_shifting, filled, linear
from autograd.ops.results import by_broadcasting, probed_dtype, promoted_dtype
from autograd.ops.shape import cast, concatenate

_Key = tuple[slice, ...]


def along(
    x: Array, axis: int, start: int | None, stop: int | None = None, step: int | None = None
) -> Array:
    """`x[start:stop:step]` on that axis."""
    return getitem(x, (*(ALL,) * axis, slice(start, stop, step)))


def flipped(x: Array, axis: int) -> Array:
    return along(x, axis, None, None, -1)


def padded(x: Array, axis: int, fill: Number, at_end: bool = False) -> Array:
    """`x` with one element of value `fill` added at the start of the axis, or at its end."""
    edge = filled((*x.shape[:axis], 1, *x.shape[axis + 1 :]), fill, x.dtype, x)
    return concatenate(axis, x, edge) if at_end else concatenate(axis, edge, x)


def delayed(x: Array, axis: int, fill: Number) -> Array:
    """Each element's predecessor, with `fill` for the first."""
    return along(padded(x, axis, fill), axis, 0, -1)


def surely_normal(x: Array) -> bool:
    """True only for a plain host array with no zero, subnormal, infinity or NaN."""
    return backend.surely_finite(x) and backend.surely_all(abs(x) >= np.finfo(x.dtype).tiny)


def _accumulate(ufunc: np.ufunc, x: NDArray, axis: int) -> NDArray:
    """`ufunc.accumulate` on any device. CuPy has it only for sums and products."""
    if backend.on_host(x):
        return ufunc.accumulate(x, axis)
    out, step = x.copy(), 1
    while step < x.shape[axis]:
        later = along(out, axis, step)
        later[...] = ufunc(along(out, axis, 0, -step), later)
        step *= 2
    return out


def _scan_result(forward: Callable[[NDArray, int], NDArray]) -> ResultRule:
    """A scan keeps the shape, but it may widen the dtype, as `cumsum` does for small integers."""
    return lambda x, axis: ArrayType(x.shape, probed_dtype(forward, x, axis))


def _scan(
    name: str,
    forward: Callable[[NDArray, int], NDArray],
    reverse_rule: Rule,
    forward_rule: Rule,
    **record: Unpack[Record],
) -> Op:
    """Declare a nonlinear op with the arguments `(x, axis)`."""
    record["kind"], record["result"] = Kind.GENERAL, _scan_result(forward)
    record["vjp"], record["jvp"] = [reverse_rule], [forward_rule]
    record["batch"] = batch_by_shifting(1)
    return define_op(name, forward, **record)


# The running sum.


def _up_to_last_live(live: Array, axis: int) -> Array:
    """The mask of the elements at or before a live one."""
    return flipped(cummax(flipped(live, axis), axis), axis)


def _sums_to_end(g: Array, axis: int) -> Array:
    """The sum of each element and all later ones. Long sums are made in a wider dtype."""
    is_long = g.shape[axis] > linalg.dense.most_terms(g.dtype)
    terms = cast(g, linalg.dense.wider(g.dtype)) if is_long else g
    return cast(flipped(cumsum(flipped(terms, axis), axis), axis), g.dtype)


def _cumsum(x: NDArray, axis: int) -> NDArray:
    return x.cumsum(axis)


cumsum: Op = linear(
    "cumsum",
    _cumsum,
    _sums_to_end,
    kind=Kind.GENERAL,
    result=_scan_result(_cumsum),
    exact=True,
    spread=_up_to_last_live,
    batch=batch_by_shifting(1),
)


# The linear recurrence.


def _carried(links: Array, y: Array) -> Array:
    """`links * y`, except that a boolean link that is False gives zero even for a NaN."""
    return np.where(links, y, y.dtype.type(0)) if links.dtype == bool else links * y


def _solve_in_place(links: NDArray, y: NDArray) -> None:
    """Overwrite `y` with the solution of the recurrence along its last axis.

    Merging each pair of neighbours halves the problem, so the total work stays linear.
    """
    n = y.shape[-1]
    if n > 1:
        inner, outer, odd = links[..., ::2], links[..., 1::2], y[..., 1::2]
        odd += _carried(inner, y[..., : n - 1 : 2])
        _solve_in_place(outer[..., : n // 2 - 1] * inner[..., 1:], odd)
        y[..., 2::2] += _carried(outer, odd[..., : (n - 1) // 2])


def _recurrence(links: NDArray, x: NDArray, axis: int, backwards: bool) -> NDArray:
    out = x.astype(np.result_type(links, x), order="C")
    step = -1 if backwards else 1
    _solve_in_place(*[z.swapaxes(axis, -1)[..., ::step] for z in (links, out)])
    return out


def _recurrence_result(links: Shaped, x: Shaped, axis: int, backwards: bool) -> ArrayType:
    return ArrayType(x.shape, promoted_dtype(links, x))


def _link_ends(axis: int, backwards: bool) -> tuple[_Key, _Key]:
    """The keys of the elements that the links lead from, and of those that they lead to."""
    earlier, later = (*(ALL,) * axis, slice(0, -1)), (*(ALL,) * axis, slice(1, None))
    return (later, earlier) if backwards else (earlier, later)


def _pull_back(
    g: Array, links: Array, axis: int, backwards: bool, live: Array | None
) -> tuple[Array, Array | None]:
    """The gradient of a recurrence's `x`, and its mask."""
    if live is not None:
        paths = links if links.dtype == bool else filled(links.shape, True, bool, links)
        live = recurrence(paths, live, axis, not backwards)
        links = _carried(getitem(live, _link_ends(axis, backwards)[1]), links)
    return recurrence(links, g, axis, not backwards), live


def _recurrence_vjp(
    g: Array,
    links: Array,
    out: Array,
    axis: int,
    backwards: bool,
    live: Array | None,
    wanted: Sequence[bool],
) -> tuple[Gradient | None, Gradient]:
    d, live = _pull_back(g, links, axis, backwards, live)
    if not wanted[0]:
        return None, keep(d, live)
    source, target = _link_ends(axis, backwards)
    used = None if live is None else getitem(live, target)
    return keep(getitem(d, target) * getitem(out, source), used), keep(d, live)


def _links_jvp(t: Array, links: Array, out: Array, axis: int, backwards: bool) -> Array:
    if not out.size:
        return out
    added = padded(t * getitem(out, _link_ends(axis, backwards)[0]), axis, 0, at_end=backwards)
    return recurrence(links, added, axis, backwards)


# This op solves `out[i + 1] = links[i] * out[i] + x[i + 1]`, from the other end if `backwards`.
# A boolean link that is False cuts the chain, so that not even a NaN passes.
recurrence: Op = define_op(
    "recurrence",
    _recurrence,
    kind=Kind.GENERAL,
    result=_recurrence_result,
    vjp=Joint(_recurrence_vjp, "links x"),
    jvp=[_links_jvp, lambda t, links, axis, backwards: recurrence(links, t, axis, backwards)],
    batch=batch_by_shifting(2),
)


# The running product.


def _mend(d: NDArray, g: NDArray, x: NDArray, out: NDArray, axis: int) -> NDArray:
    """Correct `d`, which is the gradient of `out = cumprod(x)` for the cotangent `g`.

    `d` comes from products of the later factors alone, which can overflow or underflow although
    `out` does not. Dividing by `x` avoids those products, so the quotient is used where it is safe.
    """
    with np.errstate(all="ignore"):
        quotient = _sums_to_end(g * out, axis) / np.where(x == 0, 1, x)
    in_range = (abs(out) >= np.finfo(d.dtype).tiny).all(axis, keepdims=True)
    after_zero = delayed(cumsum(x == 0, axis) > 0, axis, False)
    return np.where((in_range | after_zero) & np.isfinite(quotient), quotient, d)


# In exact arithmetic the result is `d`, so its derivatives are those of `d`.
_mended = define_op(
    "mended",
    _mend,
    kind=Kind.GENERAL,
    result=by_broadcasting(_mend),
    vjp=[lambda g: g],
    jvp=[lambda t: t],
    spread=lambda live: live,
    exact=True,
    batch=batch_by_shifting(4),
)


def _cumprod_vjp(g: Array, x: Array, out: Array, axis: int, live: Array | None) -> Gradient:
    if backend.on_host(g) and surely_normal(out):
        # Dividing is quicker, but it suits only plain arrays: the derivative of this quotient
        # would lose its digits by cancellation.
        terms = g * out
        if backend.surely_finite(d := _sums_to_end(terms, axis) / x):
            return d if live is None else Partial(d, _up_to_last_live(live, axis))
    d, live = _pull_back(g, along(x, axis, 1), axis, False, live)
    return keep(_mended(d * delayed(out, axis, 1), g, x, out, axis), live)


def cumprod_tangent(t: Array, x: Array, out: Array, axis: int) -> Array:
    """The tangent of `out = cumprod(x)`, for the tangent `t` of `x`."""
    return recurrence(along(x, axis, 1), t * delayed(out, axis, 1), axis, False)


cumprod = _scan("cumprod", lambda x, axis: x.cumprod(axis), _cumprod_vjp, cumprod_tangent)


# The running maximum and minimum.


def _running_extreme(name: str, ufunc: np.ufunc, beaten: Callable[[Array, Array], Array]) -> Op:
    """Declare `cummax` or `cummin`. Elements that tie for the extreme share its gradient evenly."""

    def winners(x: Array, out: Array, axis: int) -> tuple[Array, Array, Array]:
        """Find the elements that equal the running extreme.

        The results are their mask, the mask of the steps that leave the extreme unchanged, and
        the number of elements that have tied for the extreme so far.
        """
        chosen = np.logical_not(beaten(x, out))
        unchanged = np.logical_not(beaten(along(out, axis, 0, -1), along(out, axis, 1)))
        count = cast(recurrence(unchanged, cast(chosen, np.intp), axis, False), x.dtype)
        return chosen, unchanged, np.where(np.isnan(out), np.nan, count)

    def vjp(g: Array, x: Array, out: Array, axis: int, live: Array | None) -> Partial:
        chosen, unchanged, count = winners(x, out, axis)
        shares = g / (count if live is None else np.where(live, count, 1))
        d, live = _pull_back(shares, unchanged, axis, False, live)
        return select(d, chosen if live is None else chosen & live)

    def jvp(t: Array, x: Array, out: Array, axis: int) -> Array:
        chosen, unchanged, count = winners(x, out, axis)
        return recurrence(unchanged, np.where(chosen, t, 0), axis, False) / count

    def has_ties(out: Array, x: Array, axis: int) -> Array:
        return (along(x, axis, 1) == along(out, axis, 0, -1)).any(axis, keepdims=True)

    return _scan(name, lambda x, axis: _accumulate(ufunc, x, axis), vjp, jvp, kink=has_ties)


cummax: Op = _running_extreme("cummax", np.maximum, operator.lt)
cummin = _running_extreme("cummin", np.minimum, operator.gt)


# The running logarithm of a sum of exponentials.


def _shares(x: Array, out: Array, axis: int) -> tuple[Array, Array]:
    """The share of each running total that comes from the previous one, and from the new term."""
    old, new = along(out, axis, 0, -1), along(x, axis, 1)
    gap = np.where(np.isinf(new) & (new == old), 0, new - old)
    ahead = gap > 0
    small = np.exp(np.where(ahead, -gap, gap))
    whole = 1 + small
    fresh = along(padded(np.where(ahead, 1, small) / whole, axis, 1), axis, 0, x.shape[axis])
    return np.where(ahead, small, 1) / whole, fresh


def _cumlogaddexp_vjp(g: Array, x: Array, out: Array, axis: int, live: Array | None) -> Gradient:
    links, fresh = _shares(x, out, axis)
    d, live = _pull_back(g, links, axis, False, live)
    return keep(d * fresh, live)


def _cumlogaddexp_jvp(t: Array, x: Array, out: Array, axis: int) -> Array:
    links, fresh = _shares(x, out, axis)
    return recurrence(links, t * fresh, axis, False)


cumlogaddexp = _scan(
    "cumlogaddexp",
    lambda x, axis: _accumulate(np.logaddexp, x, axis),
    _cumlogaddexp_vjp,
    _cumlogaddexp_jvp,
)
