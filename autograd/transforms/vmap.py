"""`vmap`."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.naming import named_after
from autograd.core.operands import as_array
from autograd.core.storage import keep_strides
from autograd.core.tensor import Tensor, as_constant, current, raw
from autograd.core.types import Array
from autograd.engine.batching import Batch
from autograd.engine.mutation import views
from autograd.engine.returned import received
from autograd.kernels import backend
from autograd.ops.shape import clone
from autograd.transforms.debugging import debugged
from autograd.transforms.derived import mark_derived
from autograd.transforms.results import flatten_output, kind_of, released, steady
from autograd.transforms.selection import Identified


def vmap(fn: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """`fn` over a batch axis, in one pass.

    `in_axes` and `out_axes` give the batch axis, or None for no batch: one for everything, or a
    structure that follows the arguments or the result. Keyword arrays are mapped over axis 0.
    """

    @debugged("vmap")
    def over_batch(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = trees.flatten((args, kwargs))
        assert structure is not None
        axes = trees.spread_prefix(structure.children[0], in_axes, "in_axes", "args")
        axes += [0 if getattr(x, "ndim", 0) else None for x in leaves[len(axes) :]]

        def name(k: int) -> str:
            return _names(structure, [k])

        mapped = {
            k: _batch_first(leaves[k], axis, lambda k=k: name(k))  # type: ignore[misc]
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
        source = functools.partial(_names, structure, list(mapped))
        shared = [x for k, x in enumerate(leaves) if k not in mapped]
        with Batch(mapped[first].shape[0], source) as trace, _kept_unbatched(shared, trace):
            given = (
                _example(trace, mapped[k], x, axes[k]) if k in mapped else x
                for k, x in enumerate(leaves)
            )
            batched = trees.replace(lambda _: next(given), (args, kwargs))
            mark_derived(structure, (args, kwargs), batched, trace)
            args, kwargs = batched
            outputs, tree = flatten_output(fn(*args, **kwargs))
            places = trees.spread_prefix(tree, out_axes, "out_axes", "the output")
            results = [
                y if label else _placed(y, axis, trace)
                for y, axis, label in zip(outputs, places, _labels(tree), strict=True)
            ]
        return trees.unflatten(tree, _unshared(results, list(mapped.values())))

    return named_after(fn, over_batch)


@contextlib.contextmanager
def _kept_unbatched(shared: Sequence[Any], trace: Batch) -> Iterator[None]:
    """A batched write to an argument that is not mapped gives each example a copy of its own.

    The caller's array cannot hold all of those, so it keeps the values that it had.
    """
    roots = [views.root_of(x) for x in shared if isinstance(x, Tensor)]
    before = [(root, as_constant(current(root), None)) for root in roots if type(root) is Tensor]
    try:
        yield
    finally:
        for root, value in before:
            if root.traced_by is trace:
                views.assign(root, value)


def _names(structure: trees.Node, places: list[int]) -> str:
    """How the user would spell those leaves of `(args, kwargs)`."""
    positional, keyword = structure.children
    names = trees.paths(positional, "args") + trees.paths(keyword, "kwargs")
    return ", ".join(names[k] for k in places[:4]) + ", ..." * (len(places) > 4)


def _batch_first(x: Any, axis: Any, name: Callable[[], str]) -> Array:
    if not isinstance(axis, int | np.integer):
        raise TypeError(f"in_axes is {axis!r} for {name()}: give an integer or None")
    if kind_of(x) not in "biufc" and not hasattr(x, "__array__"):
        raise TypeError(
            f"vmap cannot map over {name()}, a {type(x).__name__}: give it in_axes=None"
        )
    x = received(x)
    if not -x.ndim <= operator.index(axis) < x.ndim:
        raise ValueError(
            f"vmap cannot map over axis {axis} of {name()}, which has shape {x.shape}: "
            "give it another axis, or None, in in_axes"
        )
    if axis % x.ndim == 0:
        return steady(x)
    moved = _moved(x, axis % x.ndim, 0)
    return moved if isinstance(moved, Tensor) else moved.copy("C")


def _example(trace: Batch, batch: Array, given: Any, axis: int) -> Tensor:
    """The Tensor for one example. A row has the layout that a loop over `given` would see."""
    example = trace.hide(batch)
    if axis == 0 and example.ndim and (isinstance(given, Tensor) or backend.is_array(given)):
        keep_strides(example, views.strides(given)[1:])
    return example


def _moved(x: Array, source: int, destination: int) -> Array:
    axes = list(range(x.ndim))
    axes.insert(destination, axes.pop(source))
    return x if source == destination else x.transpose(axes)


def _labels(structure: trees.Structure) -> list[bool]:
    """Which leaves are the ids of `return_ids`, and so belong to the batch as a whole."""
    if structure is None:
        return [False]
    found = [flag for child in structure.children for flag in _labels(child)]
    return [True, *found[1:]] if structure.kind is Identified else found


def _placed(y: Any, axis: Any, trace: Batch) -> Any:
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


def _unshared(results: list[Any], inputs: list[Array]) -> list[Any]:
    """Like those of a loop, the results are writable and share memory with nothing."""
    seen = {id(_memory(raw(x))) for x in inputs}
    for k, y in enumerate(results):
        if not isinstance(y, Tensor) and getattr(y, "ndim", 0) > 0:
            if id(_memory(y)) in seen or 0 in y.strides:
                results[k] = clone(y)
            seen.add(id(_memory(y)))
    return results


def _memory(x: Any) -> Any:
    while getattr(x, "base", None) is not None:  # a sliding window is two steps from its memory
        x = x.base
    return x
