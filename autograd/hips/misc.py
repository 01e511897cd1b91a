"""HIPS's `autograd.misc`: containers as vectors, and fixed points."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.operands import as_array
from autograd.core.types import Array
from autograd.hips.differential_operators import pullback
from autograd.hips.extend import defvjp, primitive
from autograd.ops.shape import stop_gradient
from autograd.transforms.grad import Function
from autograd.transforms.jit import jit

__all__ = ["const_graph", "fixed_point", "flatten", "flatten_func"]


def _ranks(node: trees.Structure, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """For each leaf, a key that sorts it into HIPS's order, in which dicts go by sorted keys."""
    if node is None:
        yield path
        return
    steps = node.keys if issubclass(node.kind, dict) else None
    for step, child in zip(steps or range(len(node.children)), node.children, strict=True):
        yield from _ranks(child, (*path, step))


def flatten(value: Any) -> tuple[Array, Callable[[Array], Any]]:
    """A vector of all the numbers in `value`, and the function that undoes that."""
    leaves, structure = trees.flatten(value)
    arrays, ranks = [as_array(x) for x in leaves], list(_ranks(structure))
    order = sorted(range(len(arrays)), key=ranks.__getitem__)
    slots: list[Any] = [None] * len(arrays)
    size = 0
    for k in order:
        x = arrays[k]
        slots[k] = slice(size, size := size + x.size), x.shape, x.dtype.kind == "c"

    def unflatten(vector: Any) -> Any:
        vector = as_array(vector)
        if vector.shape != (size,):
            raise ValueError(f"expected a vector of {size} numbers, but got shape {vector.shape}")
        real = vector.real if vector.dtype.kind == "c" else vector
        return trees.unflatten(
            structure,
            [_part(vector if whole else real, span, shape) for span, shape, whole in slots],
        )

    parts = [x if x.ndim == 1 else x.reshape(x.size) for x in map(arrays.__getitem__, order)]
    return (np.concatenate(parts) if parts else np.zeros(0)), unflatten


def _part(vector: Array, span: slice, shape: tuple[int, ...]) -> Array:
    if not shape:
        return vector[span.start]
    part = vector[span].copy()  # callers go on updating the vector in place
    return part if len(shape) == 1 else part.reshape(shape)


def flatten_func(func: Function, example: Any) -> tuple[Function, Function, Array]:
    """`func` between vectors, the inverse of flattening `example`, and that as a vector."""
    vector, unflatten = flatten(example)
    return lambda x, *args: flatten(func(unflatten(x), *args))[0], unflatten, vector


def const_graph(fun: Function, *args: Any, **kwargs: Any) -> Function:
    """`fun` with some arguments fixed, compiled."""
    return jit(functools.partial(fun, *args, **kwargs))


@primitive
def fixed_point(f: Function, a: Any, x0: Any, distance: Function, tol: float) -> Any:
    """Iterate `f(a)` from `x0` until a step's `distance` is at most `tol`.

    The gradient by `a` comes from the fixed point alone, so no iterate is kept.
    """
    step, x = f(a), x0
    while distance(new := step(x), x) > tol:
        x = new
    return new


def _fixed_point_vjp(ans: Any, f: Function, a: Any, x0: Any, distance: Any, tol: float) -> Function:
    def adjoint_step(given: Any) -> Function:
        a, x, g = given
        pull = pullback(f(a), x)[0]
        return lambda u: _added(pull(u), g)

    def gradient(g: Any) -> Any:
        # The equation is linear, so it is solved at unit size, which is what `tol` is meant for.
        size = stop_gradient(np.max(abs(flatten(g)[0]), initial=0))
        size = np.where(size > 0, size, 1)[()]
        unit = trees.map_leaves(lambda x: x / size, g)
        u = fixed_point(adjoint_step, (a, ans, unit), unit, distance, tol)
        return pullback(lambda a: f(a)(ans), a)[0](trees.map_leaves(lambda x: x * size, u))

    return gradient


def _added(x: Any, y: Any) -> Any:
    leaves, structure = trees.flatten(x)
    others = trees.flatten_like(structure, y, "the gradient", "the fixed point")
    return trees.unflatten(structure, map(np.add, leaves, others))


defvjp(fixed_point, _fixed_point_vjp, None, argnums=(1, 2))
