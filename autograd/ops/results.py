"""Helpers for result rules, which give the shape and dtype of an op's output without running it.

A rule's operands may be values of the IR, `ArrayType`s, plain arrays, NumPy scalars or Python
numbers. So a rule reads only `.shape` and `.dtype`, and allows for a Python number having neither.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeGuard

import numpy as np

from autograd.core.types import ArrayType, DType, Number, Shape, Shaped

BOOL = np.dtype(bool)
INDEX = np.dtype(np.intp)


def is_shaped(x: object) -> TypeGuard[Shaped]:
    """Whether `x` is an array or stands for one, as opposed to a Python number or static value."""
    return hasattr(x, "dtype") and not isinstance(x, type)


def type_of(x: Shaped | Number) -> ArrayType:
    """The type of an operand. A Python number has the dtype that `np.asarray` would give it."""
    return ArrayType(x.shape, x.dtype) if is_shaped(x) else ArrayType((), np.asarray(x).dtype)


def broadcast_shape(*args: object) -> Shape:
    """The shape to which the arrays among `args` broadcast."""
    shapes = {x.shape for x in args if is_shaped(x)} - {()}
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)


def promoted_dtype(*operands: Shaped | Number) -> DType:
    """The common dtype of the operands, among which a Python number promotes weakly."""
    return np.result_type(*[x.dtype if is_shaped(x) else x for x in operands])


def same_as_first(x: Shaped | Number, *rest: object) -> ArrayType:
    """The rule of an op whose output has the shape and dtype of its first argument."""
    return type_of(x)


def by_broadcasting(forward: Callable[..., object]) -> Callable[..., ArrayType]:
    """The rule of an op that broadcasts all of its arrays, and that `forward` computes."""
    return lambda *args: ArrayType(broadcast_shape(*args), probed_dtype(forward, *args))


def probed_dtype(fn: Callable[..., object], *args: object) -> DType:
    """The dtype of `fn(*args)`, found by a call in which each array is a single one.

    Those ones keep their array's rank. Other arguments are passed as they are, and the answer is
    cached if they are hashable.
    """
    probes = [_Probe(len(x.shape), x.dtype) if is_shaped(x) else x for x in args]
    try:
        hash(tuple(probes))
    except TypeError:
        return _call_on_ones.__wrapped__(fn, *probes)
    return _call_on_ones(fn, *probes)


class _Probe(NamedTuple):
    """All that `probed_dtype` keeps of an array."""

    ndim: int
    dtype: DType


@functools.lru_cache(maxsize=4096, typed=True)
def _call_on_ones(fn: Callable[..., object], *probes: object) -> DType:
    args = [np.ones((1,) * x.ndim, x.dtype)[()] if type(x) is _Probe else x for x in probes]
    with np.errstate(all="ignore"):
        return np.asarray(fn(*args)).dtype
