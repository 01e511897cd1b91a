"""HIPS's `autograd.misc`: containers as vectors, and fixed points."""

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from autograd.core import trees
from autograd.core.operands import as_array
from autograd.core.types import Array, Shape, Tree
from autograd.hips.differential_operators import Unary, pullback
from autograd.hips.extend import defvjp, primitive
from autograd.ops.shape import stop_gradient
from autograd.source.following import call_back
from autograd.transforms.jit import jit
from autograd.transforms.types import Function, R

__all__ = ["const_graph", "fixed_point", "flatten", "flatten_func"]

Unflatten: TypeAlias = Callable[[ArrayLike], Tree]
Distance: TypeAlias = Callable[[Tree, Tree], Tree]
_Path: TypeAlias = tuple[Hashable, ...]  # The keys and indices that lead to a leaf.


class _Slot(NamedTuple):
    """Where one leaf lies in the vector."""

    span: slice
    shape: Shape
    is_complex: bool


def _sort_keys(node: trees.Structure, path: _Path = ()) -> Iterator[_Path]:
    """For each leaf, a key that sorts it into HIPS's order, in which dicts go by sorted keys."""
    if node is None:
        yield path
        return
    steps = node.keys if issubclass(node.kind, dict) else None
    for step, child in zip(steps or range(len(node.children)), node.children, strict=True):
        yield from _sort_keys(child, (*path, step))


def flatten(value: object) -> tuple[Array, Unflatten]:
    """Gather all the numbers in a nest of containers into one vector. Dicts go by sorted keys.

    Args:
        value: An array, a number, or any nest of containers of those.

    Returns:
        The vector, and the function that turns such a vector back into the structure of `value`.

    Example:
        >>> vector, unflatten = flatten({"b": np.array([2.0, 3.0]), "a": 1.0})
        >>> vector
        array([1., 2., 3.])
    """
    leaves, structure = trees.flatten(value)
    arrays, keys = [as_array(x) for x in leaves], list(_sort_keys(structure))
    order = sorted(range(len(arrays)), key=keys.__getitem__)
    slots = [_Slot(slice(0), (), False)] * len(arrays)
    size = 0
    for k in order:
        x = arrays[k]
        slots[k] = _Slot(slice(size, size := size + x.size), x.shape, x.dtype.kind == "c")

    def unflatten(vector: ArrayLike) -> Tree:
        vector = as_array(vector)
        if vector.shape != (size,):
            raise ValueError(f"expected a vector of {size} numbers, but got shape {vector.shape}")
        real = vector.real if vector.dtype.kind == "c" else vector
        return trees.unflatten(
            structure,
            [
                _part(vector if is_complex else real, span, shape)
                for span, shape, is_complex in slots
            ],
        )

    parts = [x if x.ndim == 1 else x.reshape(x.size) for x in map(arrays.__getitem__, order)]
    return (np.concatenate(parts) if parts else np.zeros(0)), unflatten


def _part(vector: Array, span: slice, shape: Shape) -> Array:
    if not shape:
        return vector[span.start]
    part = vector[span].copy()  # The caller may go on to update the vector in place.
    return part if len(shape) == 1 else part.reshape(shape)


def flatten_func(func: Function, example: object) -> tuple[Callable[..., Array], Unflatten, Array]:
    """Turn a function between containers into one between vectors.

    Args:
        func: The function. Only its first argument and its result are flattened.
        example: A value with the structure and shapes of that argument.

    Returns:
        The new function, the function that unflattens its argument, and `example` as a vector.
    """
    vector, unflatten = flatten(example)
    return lambda x, *args: flatten(call_back(func, unflatten(x), *args))[0], unflatten, vector


def const_graph(fun: Callable[..., R], *args: object, **kwargs: object) -> Callable[..., R]:
    """Fix some arguments of a function, and compile it with `jit`.

    Args:
        fun: The function.
        *args: Its leading arguments.
        **kwargs: Its fixed keyword arguments.

    Returns:
        The compiled function of the remaining arguments.
    """
    return jit(functools.partial(fun, *args, **kwargs))


@primitive
def fixed_point(
    f: Callable[[Tree], Unary], a: object, x0: object, distance: Distance, tol: float
) -> Tree:
    """Iterate a function until it converges.

    The gradient by `a` comes from the fixed point alone, so no iterate is kept.

    Args:
        f: `f(a)` is the function from one iterate to the next.
        a: The parameters, by which the result can be differentiated.
        x0: The first iterate.
        distance: The function that measures how far two iterates are apart.
        tol: The distance between successive iterates at which to stop.

    Returns:
        The last iterate.
    """
    step, x = f(a), x0
    while distance(new := step(x), x) > tol:
        x = new
    return new


def _fixed_point_vjp(
    ans: object, f: Callable[[Tree], Unary], a: object, x0: object, distance: Distance, tol: float
) -> Unary:
    """Solves the adjoint equation `u = u @ df/dx + g` as a second fixed point."""

    def adjoint_step(given: tuple[object, object, object]) -> Unary:
        a, x, g = given
        pull = pullback(f(a), x)[0]
        return lambda u: _added(pull(u), g)

    def gradient(g: object) -> object:
        # The equation is linear, so it is solved for a `g` of size 1, the scale that `tol` suits.
        size = stop_gradient(np.max(abs(flatten(g)[0]), initial=0))
        size = np.where(size > 0, size, 1)[()]
        unit = trees.map_leaves(lambda x: x / size, g)
        u = fixed_point(adjoint_step, (a, ans, unit), unit, distance, tol)
        return pullback(lambda a: call_back(call_back(f, a), ans), a)[0](
            trees.map_leaves(lambda x: x * size, u)
        )

    return gradient


def _added(x: object, y: object) -> object:
    leaves, structure = trees.flatten(x)
    others = trees.flatten_like(structure, y, "the gradient", "the fixed point")
    return trees.unflatten(structure, map(np.add, leaves, others))


defvjp(fixed_point, _fixed_point_vjp, None, argnums=(1, 2))
