"""HIPS's `autograd.misc.optimizers`. Each takes `grad(x, i)`, where `x` is any container.

`callback(x, i, g)` is called before each step. The steps can be differentiated in turn.
"""

import functools
from typing import Any

from autograd.core.types import Array
from autograd.hips.misc import flatten
from autograd.transforms.grad import Function

__all__ = ["adam", "rmsprop", "sgd", "unflatten_optimizer"]


def unflatten_optimizer(optimize: Function) -> Function:
    """Make `optimize(grad, x, callback, ...)`, which works on vectors, take containers."""

    @functools.wraps(optimize)
    def on_containers(grad: Function, x0: Any, callback: Any = None, *args: Any, **kw: Any) -> Any:
        start, unflatten = flatten(x0)

        def slope(x: Array, i: int) -> Array:
            return flatten(grad(unflatten(x), i))[0]

        def report(x: Array, i: int, g: Array) -> Any:
            return callback(unflatten(x), i, unflatten(g))

        return unflatten(optimize(slope, start, callback and report, *args, **kw))

    return on_containers


def _observed(grad: Function, x: Array, i: int, callback: Any) -> Array:
    g = grad(x, i)
    if callback:
        callback(x, i, g)
    return g


def _decayed(average: Array, new: Array, rate: float) -> Array:
    return rate * average + (1 - rate) * new


@unflatten_optimizer
def sgd(
    grad: Function,
    x: Array,
    callback: Any = None,
    num_iters: int = 200,
    step_size: float = 0.1,
    mass: float = 0.9,
) -> Array:
    """Gradient descent along a moving average of the gradients."""
    mean = 0.0
    for i in range(num_iters):
        mean = _decayed(mean, _observed(grad, x, i, callback), mass)
        x = x - step_size * mean
    return x


@unflatten_optimizer
def rmsprop(
    grad: Function,
    x: Array,
    callback: Any = None,
    num_iters: int = 100,
    step_size: float = 0.1,
    gamma: float = 0.9,
    eps: float = 1e-8,
) -> Array:
    """Gradient descent, scaled by the root of a moving mean square that starts at 1."""
    square = 1.0
    for i in range(num_iters):
        g = _observed(grad, x, i, callback)
        square = _decayed(square, g * g, gamma)
        x = x - step_size * g / (square**0.5 + eps)
    return x


@unflatten_optimizer
def adam(
    grad: Function,
    x: Array,
    callback: Any = None,
    num_iters: int = 100,
    step_size: float = 0.001,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
) -> Array:
    """Adam, with both moments corrected for their start at 0."""
    mean = square = 0.0
    for i in range(num_iters):
        g = _observed(grad, x, i, callback)
        mean, square = _decayed(mean, g, b1), _decayed(square, g * g, b2)
        spread = (square / (1 - b2 ** (i + 1))) ** 0.5
        x = x - step_size * (mean / (1 - b1 ** (i + 1))) / (spread + eps)
    return x
