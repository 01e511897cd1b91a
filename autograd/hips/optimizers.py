"""HIPS's `autograd.misc.optimizers`: gradient descent on containers.

The steps are made of ordinary ops, so a whole run can itself be differentiated.
"""

import functools
from collections.abc import Callable
from typing import Protocol, TypeAlias

from autograd.core.types import Array, Operand, Tree
from autograd.hips.misc import flatten

__all__ = ["adam", "rmsprop", "sgd", "unflatten_optimizer"]

GradientFunction: TypeAlias = Callable[[Tree, int], Tree]
Callback: TypeAlias = Callable[[Tree, int, Tree], object]


class Optimizer(Protocol):
    """An optimiser that takes containers. The other arguments are its hyperparameters."""

    def __call__(
        self,
        grad: GradientFunction,
        x0: object,
        callback: Callback | None = None,
        *args: Tree,
        **kw: Tree,
    ) -> Tree: ...


def unflatten_optimizer(optimize: Callable[..., Array]) -> Optimizer:
    """Make an optimiser of vectors take any nest of containers.

    Args:
        optimize: The optimiser, which is called as `optimize(grad, x, callback, ...)`.

    Returns:
        A function of `(grad, x0, callback=None, ...)`. Its `x0`, its result and the values that
        `grad` and `callback` see are containers.
    """

    @functools.wraps(optimize)
    def on_containers(
        grad: GradientFunction,
        x0: object,
        callback: Callback | None = None,
        *args: object,
        **kw: object,
    ) -> Tree:
        start, unflatten = flatten(x0)

        def slope(x: Array, i: int) -> Array:
            return flatten(grad(unflatten(x), i))[0]

        def report(x: Array, i: int, g: Array) -> object:
            assert callback is not None
            return callback(unflatten(x), i, unflatten(g))

        return unflatten(optimize(slope, start, callback and report, *args, **kw))

    return on_containers


def _gradient(grad: GradientFunction, x: Array, i: int, callback: Callback | None) -> Array:
    """The gradient at step `i`, which is shown to `callback` first."""
    g = grad(x, i)
    if callback:
        callback(x, i, g)
    return g


def _decayed(average: Operand, new: Array, rate: float) -> Array:
    return rate * average + (1 - rate) * new


@unflatten_optimizer
def sgd(
    grad: GradientFunction,
    x: Array,
    callback: Callback | None = None,
    num_iters: int = 200,
    step_size: float = 0.1,
    mass: float = 0.9,
) -> Array:
    """Descend along a moving average of the gradients.

    Args:
        grad: `grad(x, i)` gives the gradient at step `i`.
        x: The starting point, which may be any nest of containers. As a keyword it is `x0`.
        callback: `callback(x, i, gradient)` is called before each step.
        num_iters: The number of steps.
        step_size: The learning rate.
        mass: The decay rate of that average.

    Returns:
        The last point, with the structure of the first.
    """
    mean: Operand = 0.0
    for i in range(num_iters):
        mean = _decayed(mean, _gradient(grad, x, i, callback), mass)
        x = x - step_size * mean
    return x


@unflatten_optimizer
def rmsprop(
    grad: GradientFunction,
    x: Array,
    callback: Callback | None = None,
    num_iters: int = 100,
    step_size: float = 0.1,
    gamma: float = 0.9,
    eps: float = 1e-8,
) -> Array:
    """Descend along the gradient, divided by the root of a moving mean square that starts at 1.

    Args:
        grad: `grad(x, i)` gives the gradient at step `i`.
        x: The starting point, which may be any nest of containers. As a keyword it is `x0`.
        callback: `callback(x, i, gradient)` is called before each step.
        num_iters: The number of steps.
        step_size: The learning rate.
        gamma: The decay rate of the mean square.
        eps: A small number that is added to the divisor.

    Returns:
        The last point, with the structure of the first.
    """
    square: Operand = 1.0
    for i in range(num_iters):
        g = _gradient(grad, x, i, callback)
        square = _decayed(square, g * g, gamma)
        x = x - step_size * g / (square**0.5 + eps)
    return x


@unflatten_optimizer
def adam(
    grad: GradientFunction,
    x: Array,
    callback: Callback | None = None,
    num_iters: int = 100,
    step_size: float = 0.001,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
) -> Array:
    """Descend by Adam, with both moments corrected for their start at 0.

    Args:
        grad: `grad(x, i)` gives the gradient at step `i`.
        x: The starting point, which may be any nest of containers. As a keyword it is `x0`.
        callback: `callback(x, i, gradient)` is called before each step.
        num_iters: The number of steps.
        step_size: The learning rate.
        b1: The decay rate of the mean gradient.
        b2: The decay rate of the mean square.
        eps: A small number that is added to the divisor.

    Returns:
        The last point, with the structure of the first.
    """
    mean: Operand = 0.0
    square: Operand = 0.0
    for i in range(num_iters):
        g = _gradient(grad, x, i, callback)
        mean, square = _decayed(mean, g, b1), _decayed(square, g * g, b2)
        root_mean_square = (square / (1 - b2 ** (i + 1))) ** 0.5
        x = x - step_size * (mean / (1 - b1 ** (i + 1))) / (root_mean_square + eps)
    return x
