"""Reads, labels and writes the entries of sparse matrices. See Note [Sparse matrices]."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from autograd.core.tensor import Tensor, current, decided, plain_value, to_plain
from autograd.core.types import Array, NDArray
from autograd.engine.batching import is_batched
from autograd.engine.mutation import buffers
from autograd.engine.mutation.loans import LOANS, before_write
from autograd.overloads.scipy.arrays import gather, scatter
from autograd.source import leftovers, routes
from autograd.source.calls import callee
from autograd.source.lifting import bare, is_plain_array
from autograd.source.members import set_item

Matrix: TypeAlias = Any  # A sparse array or matrix, in any format. SciPy has no annotations.
F = TypeVar("F", bound=Callable[..., object])


def is_tracked(x: object) -> bool:
    """Whether `x` is a floating number or array with a tracked element."""
    if isinstance(x, Tensor):
        return x.dtype.kind in "fc" and buffers.is_tracked(x)
    return isinstance(x, np.ndarray) and buffers.holds_tracked(x)


def has_tracked(matrix: Matrix) -> bool:
    """Whether any entry of a sparse matrix is tracked."""
    if matrix.format not in ("lil", "dok"):
        return is_tracked(matrix.data)
    is_dok = matrix.format == "dok"
    return Tensor in map(type, matrix.values() if is_dok else itertools.chain(*matrix.data))


def method(matrix: Matrix, name: str, *args: object, **kwargs: object) -> Any:
    """Call a method of `matrix`. It is followed only if that is needed."""
    found = getattr(matrix, name)
    return (callee(found) if has_tracked(matrix) else found)(*args, **kwargs)


def flat(x: Array) -> Array:
    """The present values of an array, as a vector."""
    x = bare(x)
    x = x if isinstance(x, Tensor) else np.asarray(x)
    return x if x.ndim == 1 else x.reshape(-1)


def plain(x: Any) -> Any:
    """An index or an index array, as compiled code takes it. It shares the memory of `x`."""
    if not isinstance(x, Tensor):
        return x
    return to_plain(buffers.as_plain_array(x), "the indices of a sparse matrix")


def peeked(x: Array) -> NDArray:
    """The numbers under `x`, with any batch axes, for a use on which no result depends."""
    return plain_value(bare(x))


def anywhere(mask: Array) -> bool:
    """Whether an element of `mask` is set, in any example of a batch."""
    return bool((peeked(mask) if varies_in_batch(mask) else mask).any())


def varies_in_batch(x: object) -> bool:
    x = bare(x)
    return isinstance(x, Tensor) and is_batched(current(x))


def significant(x: Array) -> NDArray:
    """A mask of the elements of `x` that are not constant zeros."""
    if isinstance(x, Tensor):
        x = buffers.behind(x)
    if isinstance(x, Tensor):
        return np.ones(x.shape, bool) if buffers.is_tracked(x) else decided(x) != 0
    with np.errstate(invalid="ignore"):  # A tracked element holds a NaN.
        return np.asarray(x) != 0


def labels_of(x: Array, drops_zeros: bool) -> NDArray:
    """The label of each element of `x`. If it `drops_zeros`, that of a constant zero is 0."""
    labels = np.arange(1.0, x.size + 1)
    return labels * significant(x).reshape(-1) if drops_zeros else labels


def labelled(values: Array, labels: NDArray) -> Array:
    """The elements of the vector `values` that `labels` name, with a zero for the label 0."""
    positions = labels.astype(np.intp)
    if positions.all():
        return gather(values, positions - 1)
    return gather(np.concatenate([np.zeros(1, values.dtype), values]), positions)


def summed(values: Array, targets: NDArray, length: int) -> Array:
    """The vector in which each of `values` has been added at its place in `targets`."""
    return scatter((length,), values, targets)


def major_indices(indptr: NDArray) -> NDArray:
    """The row of each entry of a CSR matrix."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def keys_of(indptr: NDArray, indices: NDArray, width: int) -> NDArray:
    """A number for each entry of a CSR matrix, which grows with its row and then its column."""
    return major_indices(indptr) * width + indices[: indptr[-1]]


def merged(
    indptr: NDArray, indices: NDArray, data: Array, drops_zeros: bool = False, block: int = 1
) -> tuple[Array, NDArray]:
    """The values and labels of a compressed matrix, for a routine that adds up duplicates.

    The duplicates of an entry are added to it here, and get the label 0. The routine's sum of their
    labels is then the label of their sum. Each entry is a `block` of that many numbers.
    """
    values, labels = flat(data), labels_of(data, drops_zeros)
    keys = keys_of(indptr, indices, int(indices[: indptr[-1]].max(initial=0)) + 1)
    if block > 1:
        keys = (keys[:, None] * block + np.arange(block)).reshape(-1)
    steps = np.diff(keys)
    if (steps > 0).all():
        return values, labels
    if (steps >= 0).all():
        starts = np.append(True, steps > 0)
        firsts, groups = np.flatnonzero(starts), np.cumsum(starts) - 1
    else:
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    new = np.zeros_like(labels)
    new[firsts] = np.arange(1, len(firsts) + 1) * (np.bincount(groups, labels[: len(keys)]) > 0)
    return summed(values[: len(keys)], groups, len(firsts)), new


def store(out: Array, key: object, values: object) -> None:
    """Write to the flattened `out`, which is a routine's contiguous output."""
    out = out if isinstance(out, Tensor) else np.asarray(out)
    set_item(out if out.ndim == 1 else out.reshape(-1), key, values)


def store_labelled(out: Array, values: Array, labels: NDArray) -> None:
    """Fill the start of `out` with the `values` that `labels` name, and with constant zeros."""
    if labels.all():
        store(out, slice(len(labels)), labelled(values, labels))
        return
    places = np.flatnonzero(labels)
    found = labelled(values, labels[places])
    store(out, slice(len(labels)), 0)
    store(out, places, found)


def _is_index(x: object) -> bool:
    return isinstance(x, Tensor) and x.dtype.kind in "biu"


def compiled(owner: object, names: str) -> Callable[[F], F]:
    """Declare what the compiled routines `names` do if an argument holds tracked values.

    The decorated function gets the routine, and then its arguments. A name that this version of
    SciPy lacks is skipped.
    """

    def register(ours: F) -> F:
        def route(f: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
            if not any(map(is_tracked, args)):
                return None
            leftovers.note_conversion()
            given = [plain(x) if _is_index(x) else x for x in args]
            for x in filter(is_plain_array, given) if LOANS else ():
                before_write(x)
            return functools.partial(ours, f, *given, **kwargs)

        found = [getattr(owner, name, None) for name in names.split()]
        routes.route(*filter(None, found))(route)
        return ours

    return register


def intercepts(owner: object, names: str) -> Callable[[F], F]:
    """Declare the route of those functions or methods among `names` that `owner` itself defines.

    The decorated function gets SciPy's function, and then its arguments. It returns the call to
    make, or None to have SciPy's function followed.
    """

    def register(ours: F) -> F:
        def route(f: Any, args: routes.Args, kwargs: routes.Kwargs) -> Any:
            call = ours(f, *args, **kwargs)
            if call is not None:
                leftovers.note_conversion()
            return call

        routes.route(*filter(None, map(vars(owner).get, names.split())))(route)
        return ours

    return register
