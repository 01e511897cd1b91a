"""`vmap`, which runs a function on a whole batch of examples at once."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from autograd.core import trees
from autograd.core.naming import named_after
from autograd.core.operands import as_array
from autograd.core.storage import keep_strides, slowest_first
from autograd.core.tensor import Tensor, as_constant, current, raw
from autograd.core.types import Array, Tree
from autograd.engine.batching import Batch
from autograd.engine.mutation import views
from autograd.engine.returned import received
from autograd.kernels import backend
from autograd.ops.shape import clone
from autograd.source.following import follow
from autograd.transforms.debugging import debugged
from autograd.transforms.derived import mark_derived
from autograd.transforms.pickling import picklable
from autograd.transforms.results import copied_if_small, flatten_output, kind_of, released
from autograd.transforms.selection import Identified
from autograd.transforms.types import P, Transformable


@picklable
def vmap(fn: Transformable[P, object], in_axes: Tree = 0, out_axes: Tree = 0) -> Callable[P, Tree]:
    """Make the function that maps `fn` over a batch axis, in one pass.

    Args:
        fn: The function of one example. It runs once, so it cannot branch on a batched value.
        in_axes: The batch axis of the positional arguments, or None for one that the examples
            share. Give one for all, or a structure that follows the arguments. Keyword arrays are
            mapped over axis 0.
        out_axes: Where the batch axis goes in the result, or None for an output that does not
            vary. Give one for all, or a structure that follows the result.

    Returns:
        A function with the arguments of `fn`, which gives the examples' results, stacked.

    Example:
        >>> vmap(lambda row, v: row @ v, (0, None))(np.eye(2), np.array([3.0, 4.0]))
        array([3., 4.])
    """

    @debugged("vmap")
    def over_batch(*args: Tree, **kwargs: Tree) -> Tree:
        leaves, structure = trees.flatten((args, kwargs))
        assert structure is not None
        axes = trees.spread_prefix(structure.children[0], in_axes, "in_axes", "args")
        axes += [0 if getattr(x, "ndim", 0) else None for x in leaves[len(axes) :]]

        def name(k: int) -> str:
            return _names(structure, [k])

        mapped = {
            k: _batch_first(leaves[k], axis, functools.partial(name, k))
            for k, axis in enumerate(axes)
            if axis is not None
        }
        if not mapped:
            raise ValueError("vmap has nothing to map over: give some argument an axis in in_axes")
        first = next(iter(mapped))
        for k, x in mapped.items():
            if x.shape[0] != mapped[first].shape[0]:
                raise ValueError(
                    f"vmap got batch sizes that differ: {name(first)} has shape "
                    f"{np.shape(leaves[first])} and axis {axes[first]}, but {name(k)} has shape "
                    f"{np.shape(leaves[k])} and axis {axes[k]}. Fix the data or in_axes."
                )
        describe = functools.partial(_names, structure, list(mapped))
        shared = [x for k, x in enumerate(leaves) if k not in mapped]
        with Batch(mapped[first].shape[0], describe) as trace, _kept_unbatched(shared, trace):
            given = (
                _example(trace, mapped[k], x, axes[k]) if k in mapped else x
                for k, x in enumerate(leaves)
            )
            batched = trees.replace(lambda _: next(given), (args, kwargs))
            mark_derived(structure, (args, kwargs), batched, trace)
            args, kwargs = batched
            outputs, tree = flatten_output(follow(fn, args, kwargs))
            batch_axes = trees.spread_prefix(tree, out_axes, "out_axes", "the output")
            results = [
                y if is_id else _batched_output(y, axis, trace)
                for y, axis, is_id in zip(outputs, batch_axes, _id_flags(tree), strict=True)
            ]
        return trees.unflatten(tree, _unshared(results, list(mapped.values())))

    return named_after(fn, over_batch)


@contextlib.contextmanager
def _kept_unbatched(shared: Sequence[object], trace: Batch) -> Iterator[None]:
    """On exit, undo any batched write to the `shared` arguments, which are not mapped.

    Such a write gives each example a copy of its own. The caller's array cannot hold all of those,
    so it keeps the values that it had.
    """
    roots = [views.root_of(x) for x in shared if isinstance(x, Tensor)]
    before = [(root, as_constant(current(root), None)) for root in roots if type(root) is Tensor]
    try:
        yield
    finally:
        for root, value in before:
            if root.traced_by is trace:
                views.assign(root, value)


def _names(structure: trees.Node, indices: list[int]) -> str:
    """How the user would spell the leaves of `(args, kwargs)` that have these indices."""
    positional, keyword = structure.children
    names = trees.paths(positional, "args") + trees.paths(keyword, "kwargs")
    return ", ".join(names[k] for k in indices[:4]) + ", ..." * (len(indices) > 4)


def _batch_first(leaf: object, axis: object, name: Callable[[], str]) -> Array:
    """A mapped leaf as an array with its batch axis first. `name` is called only for errors."""
    if not isinstance(axis, int | np.integer):
        raise TypeError(f"in_axes is {axis!r} for {name()}: give an integer or None")
    if kind_of(leaf) not in "biufc" and not hasattr(leaf, "__array__"):
        raise TypeError(
            f"vmap cannot map over {name()}, a {type(leaf).__name__}: give it in_axes=None"
        )
    x = received(leaf)
    if not -x.ndim <= operator.index(axis) < x.ndim:
        raise ValueError(
            f"vmap cannot map over axis {axis} of {name()}, which has shape {x.shape}: "
            "give it another axis, or None, in in_axes"
        )
    if axis % x.ndim == 0:
        return _batch_slowest(copied_if_small(x))
    moved = _moved(x, int(axis) % x.ndim, 0)
    return moved if isinstance(moved, Tensor) else moved.copy("C")


def _batch_slowest(x: Array) -> Array:
    """`x` with its batch axis slowest in memory, where it cannot affect the layout of results."""
    if x.ndim < 3 or views.is_plainly_contiguous(x):
        return x
    order = slowest_first(x.shape, views.strides(x))
    return x if order[0] == 0 else views.in_order(x, [0, *[k for k in order if k]])


def _example(trace: Batch, batch: Array, given: object, axis: int) -> Tensor:
    """The Tensor for one example. A row has the layout that a loop over `given` would see."""
    example = trace.hide(batch)
    if axis == 0 and example.ndim and (isinstance(given, Tensor) or backend.is_array(given)):
        keep_strides(example, views.strides(given)[1:])
    return example


def _moved(x: Array, source: int, destination: int) -> Array:
    axes = list(range(x.ndim))
    axes.insert(destination, axes.pop(source))
    return x if source == destination else x.transpose(axes)


def _id_flags(structure: trees.Structure) -> list[bool]:
    """For each leaf, whether it is an id from `return_ids`, which gets no batch axis."""
    if structure is None:
        return [False]
    found = [flag for child in structure.children for flag in _id_flags(child)]
    return [True, *found[1:]] if structure.kind is Identified else found


def _batched_output(y: Tree, axis: int | None, trace: Batch) -> object:
    """One leaf of the result, with the examples stacked along `axis`."""
    if axis is None or kind_of(y) == "O":
        if isinstance(y, Tensor) and current(y).traced_by is trace:
            raise ValueError(
                f"out_axes is None for an output of shape {y.shape} that varies over the batch of "
                f"{trace.size}: give it an axis"
            )
        return released(y, trace)
    y = released(trace.reveal(as_array(y)), trace)
    if not -y.ndim <= operator.index(axis) < y.ndim:
        raise ValueError(f"out_axes is {axis}, but the batched output has shape {y.shape}")
    return _moved(y, 0, axis % y.ndim)


def _unshared(results: list[Tree], inputs: list[Array]) -> list[Tree]:
    """Copy results as needed so that, like a loop's, they are writable and share no memory."""
    seen = {id(backend.owner_of(raw(x))) for x in inputs}
    for k, y in enumerate(results):
        if not isinstance(y, Tensor) and getattr(y, "ndim", 0) > 0:
            if id(backend.owner_of(y)) in seen or 0 in y.strides:
                results[k] = clone(y)
            seen.add(id(backend.owner_of(y)))
    return results
