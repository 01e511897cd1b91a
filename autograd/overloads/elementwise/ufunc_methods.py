"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`, for any ufunc.

Each first calls NumPy's own method on a stand-in of one element, which checks the arguments and
gives the dtype. Common ufuncs then use a dedicated op, and the others a loop of ufunc calls.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.devices import device_or_none
from autograd.core.op import Op
from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import Implementation
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor, as_tensor, decided, to_plain
from autograd.core.types import Array, Axes, DType, NDArray, Outputs
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.array.indexing import SLOT, Key, fill, getitem, index_add
from autograd.ops.array.scatter import index_maximum, index_minimum
from autograd.ops.families import constant, filled
from autograd.ops.reduce import scans
from autograd.ops.shape import cast, clone, concatenate, expand, reshape
from autograd.overloads.arguments import NO_VALUE, AxisLike, axes_of, flag
from autograd.overloads.array.indexing import parse
from autograd.overloads.array.shapes import converted
from autograd.overloads.elementwise.ufunc_calls import UFUNC_METHODS
from autograd.overloads.protocols import as_mask, deliver, run_plain

OutTuple: TypeAlias = tuple[Array] | None  # NumPy passes the `out` of a method as a tuple.

_REDUCTIONS: dict[np.ufunc, Callable[..., Array]] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_and: np.all,
    np.logical_or: np.any,
}
_SCANS: dict[np.ufunc, Op] = {
    np.add: scans.cumsum,
    np.multiply: scans.cumprod,
    np.maximum: scans.cummax,
    np.minimum: scans.cummin,
    np.logaddexp: scans.cumlogaddexp,
}
# For each ufunc that ignores NaN: the one that does not, and a value that never wins.
_SKIPS_NAN: dict[np.ufunc, tuple[np.ufunc, float]] = {
    np.fmax: (np.maximum, -np.inf),
    np.fmin: (np.minimum, np.inf),
}
_SCATTERS: dict[np.ufunc, Op] = {np.maximum: index_maximum, np.minimum: index_minimum}


def _method(implementation: Implementation) -> Implementation:
    """Register `implementation` as the ufunc method of the same name."""
    UFUNC_METHODS[implementation.__name__] = implementation
    return implementation


def _stand_in(a: Array) -> NDArray:
    """An array with the dtype and `ndim` of `a`, and at most one element."""
    return np.ones([min(n, 1) for n in a.shape], a.dtype)


def _working_dtype(
    method: Callable[..., NDArray],
    a: Array,
    *args: object,
    dtype: DTypeLike | None,
    out: OutTuple,
    **keywords: object,
) -> DType:
    """The dtype that `method` computes in. Unless `dtype` is given, that of `out` affects it."""
    if dtype is None and out is not None:
        dtype = np.result_type(a.dtype, out[0].dtype)
        dtype = None if dtype == a.dtype else dtype
    with np.errstate(all="ignore"):
        return method(_stand_in(a), *args, dtype=dtype, **keywords).dtype


def _store(result: Array, out: OutTuple) -> Array:
    """Return `result`, or write it to `out`, which must have exactly its shape."""
    if out is not None and np.shape(out[0]) != result.shape:
        raise ValueError(f"the result has shape {result.shape}, but out has {np.shape(out[0])}")
    return deliver(result, out, "unsafe")


def _lacks_on_gpu(ufunc: np.ufunc, a: Array) -> bool:
    """Whether `a` is on a GPU, where CuPy lacks this ufunc's `accumulate` and most of its `at`."""
    return ufunc in (np.maximum, np.minimum) and device_or_none(a) != "cpu"


def _without_nan(ufunc: np.ufunc, a: Array, method: Callable[[np.ufunc, Array], Array]) -> Array:
    """Compute a `method` of `fmax` or `fmin` from the same method of `maximum` or `minimum`."""
    plain, loser = _SKIPS_NAN[ufunc]
    missing = np.isnan(a)
    best = method(plain, np.where(missing, loser, a))
    return np.where(method(np.add, cast(~missing, np.int_)) == 0, np.nan, best)


@_method
def outer(ufunc: np.ufunc, a: ArrayLike, b: ArrayLike, /, **keywords: Any) -> Outputs:
    a, b = as_array(a), as_array(b)
    return ufunc(reshape(a, a.shape + (1,) * b.ndim), b, **keywords)


@_method
def reduce(
    ufunc: np.ufunc,
    array: ArrayLike,
    axis: AxisLike | None = 0,
    dtype: DTypeLike | None = None,
    out: OutTuple = None,
    keepdims: bool = False,
    initial: ArrayLike | None = NO_VALUE,
    where: ArrayLike = True,
) -> Array:
    a: Array = as_tensor(as_array(array))  # `np.sum` would pass a plain array back to this method.
    # `given` has the keywords for the real reduction, and `trial` those for NumPy's check of it.
    given: dict[str, Array] = {}
    trial: dict[str, object] = {} if initial is NO_VALUE else {"initial": initial}
    if initial is not NO_VALUE and initial is not None:
        given["initial"] = initial = as_operand(initial)
        if isinstance(initial, Tensor) or backend.on_device(initial):
            trial["initial"] = _stand_in(initial)
    if where is not True:
        given["where"], trial["where"] = np.broadcast_to(as_mask(where), a.shape), np.array(True)
    dtype = _working_dtype(ufunc.reduce, a, axis, dtype=dtype, out=out, **trial)
    a, axes, keepdims = converted(a, dtype), axes_of(axis, a.ndim), flag(keepdims)
    if ufunc in _REDUCTIONS and (dtype.kind != "b" or "initial" not in given):
        # Only a sum or product of small integers would widen, and those take a dtype.
        typed = {"dtype": dtype} if ufunc in (np.add, np.multiply) else {}
        result = _REDUCTIONS[ufunc](a, axes, keepdims=keepdims, **typed, **given)
    elif not is_inexact(a):
        keywords = {"dtype": dtype, "keepdims": keepdims, **trial, **given}
        result = run_plain(ufunc.reduce, (a, axes), keywords, constant=True)
    else:
        if initial is NO_VALUE:
            initial = ufunc.identity
        result = _fold(ufunc, a, axes, initial, given.get("where"))
        if keepdims:
            result = reshape(result, tuple(1 if k in axes else n for k, n in enumerate(a.shape)))
    return _store(result, out)


def _fold(
    ufunc: np.ufunc, a: Array, axes: Axes, initial: ArrayLike | None, mask: Array | None
) -> Array:
    """Reduce the inexact array `a` with a ufunc that has no reduction op of its own."""
    kept = [k for k in range(a.ndim) if k not in axes]
    rest = tuple(a.shape[k] for k in kept)

    def in_rows(x: Array, first: Any) -> Array:
        """`x` with the reduced axes merged into the first, after a row of `first` for `initial`."""
        rows = reshape(x.transpose([*axes, *kept]), (math.prod(x.shape[k] for k in axes), *rest))
        if initial is None:
            return rows
        one = first if isinstance(first, Tensor) else filled((), first, x.dtype, x)
        return concatenate(0, expand(cast(one, x.dtype), (1, *rest)), rows)

    if mask is not None and (ufunc.identity is not None or ufunc in _SKIPS_NAN):
        a, mask = np.where(mask, a, np.nan if ufunc in _SKIPS_NAN else ufunc.identity), None
    rows = in_rows(a, initial)
    if ufunc in _SKIPS_NAN:
        return _without_nan(ufunc, rows, lambda plain, x: plain.reduce(x))[()]
    if ufunc is np.subtract:
        later = rows[1:] if mask is None else np.where(in_rows(mask, True)[1:], rows[1:], 0)
        return rows[0] - np.sum(later, axis=0)
    if ufunc is np.hypot and len(rows) > 1:  # Taken in pairs, two zeros would make a kink.
        _, exponent = np.frexp(np.max(abs(rows), axis=0))
        return np.ldexp(np.linalg.norm(np.ldexp(rows, -exponent), axis=0), exponent)
    if ufunc.identity is not None:  # It is associative, so each call can halve the rows.
        while (n := len(rows)) > 1:
            pairs = ufunc(rows[: n // 2], rows[n // 2 : n // 2 * 2])
            rows = concatenate(0, pairs, rows[-1:]) if n % 2 else pairs
        return clone(rows[0])
    result = clone(rows[0])
    masks = None if mask is None else in_rows(mask, True)
    for k in range(1, len(rows)):
        if masks is None:
            result = ufunc(result, rows[k])
        else:
            result = _applied_where(ufunc, masks[k], result, rows[k])
    return result


def _applied_where(ufunc: np.ufunc, mask: Array, x: Array, *others: Array) -> Array:
    """`ufunc(x, *others)` where `mask` is true, and `x` elsewhere."""
    return np.where(mask, ufunc(as_tensor(x), *others, out=None, where=mask), x)[()]


@_method
def accumulate(
    ufunc: np.ufunc,
    array: ArrayLike,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    out: OutTuple = None,
) -> Array:
    a = as_array(array)
    dtype = _working_dtype(ufunc.accumulate, a, axis, dtype=dtype, out=out)
    a, axis = converted(a, dtype), axes_of(axis, a.ndim)[0]
    n = a.shape[axis]
    if ufunc in _SCANS and (is_inexact(a) or dtype == np.int_ or _lacks_on_gpu(ufunc, a)):
        result = _SCANS[ufunc](a, axis)
    elif not is_inexact(a):
        result = run_plain(ufunc.accumulate, (a, axis, dtype), {}, constant=True)
    elif ufunc in _SKIPS_NAN:
        result = _without_nan(ufunc, a, lambda plain, x: plain.accumulate(x, axis))
    elif ufunc is np.subtract:
        first, later = scans.along(a, axis, 0, 1), scans.along(a, axis, 1)
        result = scans.cumsum(concatenate(axis, first, -later), axis)
    elif ufunc.identity is not None:  # It is associative, so each call doubles the span covered.
        result, step = clone(a), 1
        while step < n:
            merged = ufunc(scans.along(result, axis, 0, -step), scans.along(result, axis, step))
            result, step = concatenate(axis, scans.along(result, axis, 0, step), merged), 2 * step
    else:
        parts = [scans.along(a, axis, 0, 1)]
        for k in range(1, n):
            parts.append(ufunc(parts[-1], scans.along(a, axis, k, k + 1)))
        result = concatenate(axis, *parts)
    return _store(result, out)


def _on_host(index: Array) -> NDArray:
    index = decided(index)
    return backend.to_host(index)


def _taken(a: Array, positions: NDArray, axis: int = 0) -> Array:
    return getitem(a, (*(slice(None),) * axis, SLOT), constant(positions, a))


def _by_segment(ufunc: np.ufunc, a: Array, axis: int, starts: NDArray, lengths: NDArray) -> Array:
    """The reduction of each segment along `axis`. Segments of equal length share one call."""
    order = np.argsort(lengths, kind="stable")
    parts = []
    for group in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        block = _taken(a, starts[group, None] + np.arange(lengths[group].max(initial=1)), axis)
        parts.append(ufunc.reduce(block, axis + 1, a.dtype, initial=None))
    return _taken(concatenate(axis, *parts), np.argsort(order), axis)


@_method
def reduceat(
    ufunc: np.ufunc,
    array: ArrayLike,
    indices: Array,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    out: OutTuple = None,
) -> Array:
    a = as_array(array)
    starts = np.asarray(_on_host(indices), None if hasattr(indices, "dtype") else np.intp)
    no_starts = np.zeros((0,) * starts.ndim, starts.dtype)
    dtype = _working_dtype(ufunc.reduceat, a, no_starts, axis, dtype=dtype, out=out)
    a, axis, starts = converted(a, dtype), axes_of(axis, a.ndim)[0], starts.astype(np.intp)
    n = a.shape[axis]
    if (outside := starts[(starts < 0) | (starts >= n)]).size:
        raise IndexError(f"index {outside[0]} out-of-bounds in {ufunc.__name__}.reduceat [0, {n})")
    lengths = np.maximum(np.diff(starts, append=n), 1)
    return _store(_by_segment(ufunc, a, axis, starts, lengths), out)


@_method
def at(ufunc: np.ufunc, a: Array, indices: object, /, *operands: Array) -> None:
    if not isinstance(a, Tensor):
        if not backend.is_array(a):
            raise TypeError("first operand must be array")
        plain = [to_plain(x, "a write to a plain array") for x in operands]
        a, key, arrays = parse(a, indices)
        return ufunc.at(a, fill(key, [decided(index) for index in arrays]), *plain)
    others = [as_array(x) for x in operands]
    ufunc.at(np.ones(0, a.dtype), [], *[np.ones((), x.dtype) for x in others])
    a, key, arrays = parse(a, indices)
    same_kind = all(np.can_cast(x.dtype, a.dtype, "same_kind") for x in others)
    if same_kind and (ufunc is np.add or (ufunc is np.subtract and is_inexact(others[0]))):
        views.write(a, key, arrays, others[0] if ufunc is np.add else -others[0], index_add)
    elif not is_inexact(a) and not (same_kind and a.ndim and _lacks_on_gpu(ufunc, a)):
        arguments = ufunc, a, fill(key, arrays), *others
        views.assign(a, run_plain(_at_on_a_copy, arguments, {}, constant=True))
    elif ufunc in _SCATTERS and a.ndim:
        views.assign(a, _SCATTERS[ufunc](a, cast(others[0], a.dtype), False, key, *arrays))
    else:
        _at_in_order(ufunc, a, fill(key, [_on_host(index) for index in arrays]), others)


def _at_on_a_copy(ufunc: np.ufunc, a: NDArray, *args: Any) -> NDArray:
    ufunc.at(a := a[...].copy(), *args)
    return a


def _at_in_order(ufunc: np.ufunc, a: Array, key: Key, others: list[Array]) -> None:
    """`ufunc.at` for any ufunc: apply it to each element as often as `key` names that element."""
    positions = np.asarray(np.arange(a.size).reshape(a.shape)[key])
    values = [np.broadcast_to(x, positions.shape).reshape(-1) for x in others]
    targets, counts = np.unique(positions, return_counts=True)
    new = _taken(reshape(a, (a.size,)), targets)
    if not targets.size:
        return
    loop = ufunc.resolve_dtypes((a.dtype, *[x.dtype for x in values], None))
    if values and len(set(loop)) == 1:
        # The segment of each target is its old value, followed by its operands in the key's order.
        order = np.argsort(np.concatenate([targets, positions.ravel()]), kind="stable")
        joined, lengths = _taken(cast(concatenate(0, new, values[0]), loop[0]), order), counts + 1
        new = _by_segment(ufunc, joined, 0, np.cumsum(lengths) - lengths, lengths)
    else:
        order, starts = np.argsort(positions, None, kind="stable"), np.cumsum(counts) - counts
        for k in range(counts.max()):
            nth = [_taken(x, order[starts + np.minimum(k, counts - 1)]) for x in values]
            new = _applied_where(ufunc, constant(counts > k, a), new, *nth)
    if a.ndim:
        indices = [constant(index, a) for index in np.unravel_index(targets, a.shape)]
        views.write(a, (SLOT,) * a.ndim, indices, new)
    else:
        views.assign(a, new[0])
