"""What crosses the edge of a transform: outputs on the way out, and seeds on the way in."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core import labels, trees
from autograd.core.devices import on_device_of
from autograd.core.operands import as_array
from autograd.core.tensor import Tensor, Trace, as_constant, current, raw
from autograd.core.types import Array
from autograd.engine.returned import received
from autograd.engine.reverse.tape import is_small
from autograd.kernels import backend
from autograd.ops.array.indexing import getitem
from autograd.ops.families import constant
from autograd.ops.shape import clone


def released(x: Any, trace: Trace) -> Any:
    """A result as the caller of `trace` should get it: plain, unless a further transform runs."""
    if not isinstance(x, Tensor):
        held = labels.bare(x)
        return x if held is x else labels.labelled_like(released(held, trace), x)
    t = current(x)
    value = t.primal if t.traced_by is trace else t
    return as_constant(current(value), trace.outer) if isinstance(value, Tensor) else value


def flatten_output(value: Any) -> tuple[list[Any], trees.Structure]:
    """The leaves of a function's result. A derivative has no labels, so they come off here."""
    leaves, structure = trees.flatten(value)
    return [x if type(x) is Tensor else labels.bare(x) for x in leaves], structure


def steady(x: Array) -> Array:
    """An argument that an inner tape may save as it is, though its owner changes it meanwhile."""
    if not backend.is_array(x) or not is_small(x):
        return x
    return backend.compact_copy(x)


def split_aux(result: Any, has_aux: bool) -> tuple[Any, tuple[Any, ...]]:
    if not has_aux:
        return result, ()
    if not isinstance(result, tuple | list) or not result:
        found = trees.describe(trees.flatten(result)[1])
        raise TypeError(f"with has_aux the function must return (value, *aux), but it gave {found}")
    return result[0], tuple(result[1:])


def kind_of(x: Any) -> str:
    """The dtype kind of an output, or "O" for one that is not numeric."""
    if isinstance(x, np.floating):
        return "f"
    if isinstance(x, Tensor) or backend.is_array(x):
        if x.dtype.hasobject and any(isinstance(item, Tensor) for item in x.flat):
            raise TypeError("the result is an object array of Tensors: build it with np.stack")
        return str(x.dtype.kind)
    return np.dtype(type(x)).kind if type(x) in (bool, int, float, complex) else "O"


def matching(
    given: Any, structure: trees.Structure, models: Sequence[Any], name: str, of: str
) -> list[Array]:
    """The leaves of the seed or tangent `given`, checked against `models`, the leaves of `of`."""
    try:
        leaves = trees.flatten_like(structure, given, name, of)
    except ValueError as error:
        found, wanted = ([np.shape(x) for x in xs[:8]] for xs in (trees.flatten(given)[0], models))
        raise ValueError(f"{error}. Its shapes are {found}, and should be {wanted}") from None
    names = zip(trees.paths(structure, name), trees.paths(structure, of), strict=True)
    return [
        _matching_leaf(x, model, *both) if kind_of(model) in "fc" else None
        for x, model, both in zip(leaves, models, names, strict=True)
    ]


def _matching_leaf(x: Any, model: Any, name: str, of: str) -> Array:
    model = as_array(model)
    if x is None:
        raise ValueError(f"{name} is None, but {of} has shape {model.shape}: pass zeros")
    if type(x) in (int, float) or (type(x) is complex and model.dtype.kind == "c"):
        x = constant(model.dtype.type(x), model)
    x = received(x)
    if x.shape != model.shape:
        raise ValueError(
            f"{name} has shape {x.shape}, but {of} has shape {model.shape}: make them match"
        )
    if x.dtype != model.dtype:
        raise TypeError(f"{name} is {x.dtype}, but {of} is {model.dtype}: convert it with .astype")
    return on_device_of(x, model, f"matching {name} to {of}")


def like_source(d: Array | None, source: Array, owned: bool = False) -> Array:
    """A derivative for the user to keep: writable, shared with nothing, zeros for None."""
    if type(d) is np.ndarray and d.ndim:
        return d if owned else backend.copy(d)
    if d is None:
        d, owned = backend.zeros(source.shape, source.dtype, raw(source)), True
    if isinstance(d, Tensor):
        d = received(d)
    if isinstance(d, Tensor) and not raw(d).shape and type(raw(d)) is not type(raw(source)):
        return getitem(d, (...,) if isinstance(raw(source), np.ndarray) else ())  # for `jit`
    if not source.shape and backend.on_host(d):
        return np.array(d) if isinstance(raw(source), np.ndarray) else d[()]
    return d if owned or isinstance(d, Tensor) else clone(d)
