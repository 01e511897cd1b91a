"""HIPS's differential operators, written on `grad`, `vjp` and `jvp`."""

from __future__ import annotations

import inspect
import operator
import warnings
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from autograd.core import trees
from autograd.core.naming import named_after
from autograd.core.operands import as_array
from autograd.core.types import Array, Tree
from autograd.ops.families import filled
from autograd.ops.shape import cast, expand
from autograd.source.following import call_back
from autograd.transforms.custom import recompute as checkpoint
from autograd.transforms.grad import grad, value_and_grad, vjp
from autograd.transforms.jacobians import hessian
from autograd.transforms.jacobians import jacrev as jacobian
from autograd.transforms.jvp import jvp
from autograd.transforms.pickling import picklable
from autograd.transforms.results import kind_of
from autograd.transforms.selection import is_differentiable
from autograd.transforms.types import Function, P, R, Transformable

__all__ = [
    "checkpoint",
    "deriv",
    "elementwise_grad",
    "grad",
    "grad_and_aux",
    "grad_named",
    "hessian",
    "hessian_tensor_product",
    "hessian_vector_product",
    "holomorphic_grad",
    "jacobian",
    "make_ggnvp",
    "make_hvp",
    "make_jvp",
    "make_jvp_reversemode",
    "make_vjp",
    "multigrad_dict",
    "tensor_jacobian_product",
    "value_and_grad",
    "vector_jacobian_product",
]

Argnum: TypeAlias = int | tuple[int, ...] | list[int]
Unary: TypeAlias = Callable[[Tree], Tree]  # A function of one tree.


def at_argnum(
    fun: Transformable[P, object], argnum: Argnum, then: Callable[[Unary, Tree], R]
) -> Callable[P, R]:
    """Turn an operator `then(f, x)`, on functions of one argument, into a transform of `fun`.

    `x` is the argument at `argnum`, or the tuple of several, and `f` is `fun` of `x` alone.
    """
    several = isinstance(argnum, tuple | list)
    listed = argnum if isinstance(argnum, tuple | list) else [argnum]
    positions = [operator.index(k) for k in listed]
    function: Function = fun

    def applied(*args: P.args, **kwargs: P.kwargs) -> R:
        if not all(-len(args) <= k < len(args) for k in positions):
            raise ValueError(f"argnum={argnum} is out of range for {len(args)} arguments")
        if len({k % len(args) for k in positions}) < len(positions):
            raise ValueError(f"argnum={argnum} repeats a position: request each argument once")

        def unary(x: Tree) -> Tree:
            given = list(args)
            for k, value in zip(positions, x if several else [x], strict=True):
                given[k] = value
            return call_back(function, *given, **kwargs)

        chosen = tuple(args[k] for k in positions) if several else args[positions[0]]
        return then(unary, trees.replace(_promoted, chosen))

    return named_after(fun, applied)


def _promoted(x: object) -> object:
    """Convert an integer array to floats. HIPS differentiates by one, and lifelines needs that."""
    return x.astype(np.float64) if isinstance(x, np.ndarray) and x.dtype.kind in "iu" else x


def _require_floats(x: object) -> None:
    """Refuse any leaf that is not floating, since skipping it would look like a zero gradient."""
    for leaf in trees.flatten(x)[0]:
        if not is_differentiable(leaf):
            kind = getattr(leaf, "dtype", type(leaf).__name__)
            raise TypeError(f"cannot differentiate by {kind}: pass floats, such as 3.0")


def _conformed(seed: object, primal: object) -> object:
    """`seed` in the dtypes of `primal`. For an array, HIPS also takes a list or one number."""

    def leaf(x: object, y: object) -> object:
        if kind_of(y) not in "fc":
            return 0
        x, y = as_array(x), as_array(y)
        return cast(x if x.ndim else expand(x, y.shape), y.dtype)

    leaves, structure = trees.flatten(primal)
    if structure is None:
        return leaf(seed, primal)
    given = trees.flatten_like(structure, seed, "the vector", "its counterpart")
    return trees.unflatten(structure, map(leaf, given, leaves))


def _full_like(tree: object, fill: float) -> object:
    """A seed for `tree` whose floating leaves are filled with `fill`."""

    def leaf(x: Array) -> Array:
        return filled(x.shape, fill, x.dtype, x)

    return trees.map_leaves(lambda x: leaf(as_array(x)) if is_differentiable(x) else 0.0, tree)


def pullback(f: Unary, x: object) -> tuple[Unary, Tree]:
    """The function from a cotangent to the gradient, and `f(x)`, which need hold no floats."""
    _require_floats(x)
    # Each side gets a spare float, so that there is always something to differentiate.
    (out, _), pull = vjp(lambda x, spare: (f(x), spare), x, 0.0)

    def gradient(seed: object) -> object:
        found = pull((_conformed(seed, out), 0.0))[0]
        return x if found is None else found

    return gradient, out


def pushforward(f: Unary, x: object) -> Callable[[Tree], tuple[Tree, Tree]]:
    """The function from a tangent to `(f(x), its tangent)`."""
    _require_floats(x)
    return lambda v: jvp(lambda x, spare: f(x), (x, 0.0), (_conformed(v, x), 0.0))


@picklable
def make_vjp(fun: Transformable[P, R], argnum: Argnum = 0) -> Callable[P, tuple[Unary, R]]:
    """Make the function that gives a pullback of `fun`, and its value.

    Args:
        fun: The function.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.

    Returns:
        A function with the arguments of `fun`. It gives `(vjp, value)`, where `vjp(g)` is the
        gradient for the cotangent `g`.
    """
    return at_argnum(fun, argnum, pullback)


@picklable
def make_jvp(
    fun: Transformable[P, R], argnum: Argnum = 0
) -> Callable[P, Callable[[Tree], tuple[R, Tree]]]:
    """Make the function that gives directional derivatives of `fun`, by forward mode.

    Args:
        fun: The function.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.

    Returns:
        A function with the arguments of `fun`. It gives `jvp`, where `jvp(v)` is the pair of the
        value and its derivative along `v`.
    """
    return at_argnum(fun, argnum, pushforward)


@picklable
def make_jvp_reversemode(fun: Transformable[P, object], argnum: Argnum = 0) -> Callable[P, Unary]:
    """Make the function that gives directional derivatives of `fun`, by reverse mode twice.

    Args:
        fun: The function, which runs once for any number of directions.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.

    Returns:
        A function with the arguments of `fun`. It gives `jvp`, where `jvp(v)` is the derivative
        along `v`.
    """
    return at_argnum(fun, argnum, lambda f, x: _transposed(*pullback(f, x)))


def _transposed(pull: Unary, out: object) -> Unary:
    """The JVP that belongs to the VJP `pull`, which is linear in its cotangent for `out`."""
    return pullback(pull, _full_like(out, 0))[0]


@picklable
def deriv(fun: Transformable[P, object], argnum: Argnum = 0) -> Callable[P, Tree]:
    """Make the function that gives the derivative of `fun` by forward mode.

    Args:
        fun: The function.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.

    Returns:
        A function with the arguments of `fun`, which gives its derivative along a tangent of ones.
    """
    return at_argnum(fun, argnum, lambda f, x: pushforward(f, x)(_full_like(x, 1))[1])


@picklable
def elementwise_grad(fun: Transformable[P, object], argnum: Argnum = 0) -> Callable[P, Tree]:
    """Make the function that gives the slope of an elementwise `fun` at each element.

    Args:
        fun: The function.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.

    Returns:
        A function with the arguments of `fun`, which gives the gradient of the sum of its outputs.

    Example:
        >>> elementwise_grad(lambda x: x**2)(np.array([1.0, 2.0]))
        array([2., 4.])
    """

    def slopes(f: Unary, x: object) -> Tree:
        def summed(x: object) -> object:
            leaves = trees.flatten(f(x))[0]
            return leaves[0] if len(leaves) == 1 else sum(map(np.sum, leaves))

        return grad(summed)(x)

    return at_argnum(fun, argnum, slopes)


@picklable
def holomorphic_grad(fun: Transformable[P, object], argnum: Argnum = 0) -> Callable[P, Tree]:
    """Make the function that gives the complex derivative of `fun`.

    Args:
        fun: A holomorphic function.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.

    Returns:
        A function with the arguments of `fun`. For a real input it warns, and gives the real part.
    """

    def slope(f: Unary, x: object) -> Tree:
        if not any(kind_of(leaf) == "c" for leaf in trees.flatten(x)[0]):
            warnings.warn(
                "holomorphic_grad got a real input, so it gives only the real part: pass x + 0j",
                stacklevel=4,
            )
        return grad(lambda x: np.real(f(x)))(x)

    return at_argnum(fun, argnum, slope)


@picklable
def grad_and_aux(
    fun: Transformable[P, tuple[object, R]], argnum: Argnum = 0
) -> Callable[P, tuple[Tree, R]]:
    """Make the function that gives the gradient of `fun`, and one auxiliary result.

    Args:
        fun: A function that returns `(value, aux)`.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.

    Returns:
        A function with the arguments of `fun`, which gives `(gradient, aux)`.
    """
    both = grad(fun, argnum, has_aux=True)

    def gradient(*args: P.args, **kwargs: P.kwargs) -> tuple[Tree, R]:
        found, (aux,) = both(*args, **kwargs)
        return found, aux

    return named_after(fun, gradient)


def grad_named(fun: Transformable[P, object], argname: str) -> Callable[P, Tree]:
    """Make the function that gives the gradient of `fun` by an argument that is chosen by name.

    Args:
        fun: The function.
        argname: The argument's name. Calls must still pass it by position.

    Returns:
        A function with the arguments of `fun`, which gives the gradient.
    """
    names = list(inspect.signature(fun).parameters)
    if argname not in names:
        raise ValueError(f"the function has no argument {argname!r}: it has {names}")
    return grad(fun, names.index(argname))


@picklable
def multigrad_dict(fun: Transformable[P, object]) -> Callable[P, dict[str, Tree]]:
    """Make the function that gives the gradients of `fun` by all its arguments, even defaults.

    Args:
        fun: The function.

    Returns:
        A function with the arguments of `fun`, which gives a dict of gradients by argument name.
    """
    signature = inspect.signature(fun)

    def by_name(arguments: Tree) -> object:
        bound = inspect.BoundArguments(signature, arguments)
        return call_back(fun, *bound.args, **bound.kwargs)

    def gradients(*args: P.args, **kwargs: P.kwargs) -> dict[str, Tree]:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return grad(by_name)(dict(bound.arguments))

    return named_after(fun, gradients)


@picklable
def make_hvp(fun: Transformable[P, object], argnum: Argnum = 0) -> Callable[P, tuple[Unary, Tree]]:
    """Make the function that gives Hessian-vector products of `fun`, and its gradient.

    Args:
        fun: The function.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.

    Returns:
        A function with the arguments of `fun`. It gives `(hvp, gradient)`, where `hvp(v)` is the
        Hessian times `v`.
    """
    return at_argnum(fun, argnum, lambda f, x: pullback(grad(f), x))


@picklable
def hessian_tensor_product(fun: Function, argnum: Argnum = 0) -> Function:
    """Make the function that multiplies the Hessian of `fun` by a vector or tensor.

    Args:
        fun: The function.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.

    Returns:
        A function of `(*args, v)`, which gives the Hessian at `args` times `v`.
    """
    at = make_hvp(fun, argnum)

    def product(*args: Tree, **kwargs: object) -> Tree:
        return at(*args[:-1], **kwargs)[0](args[-1])

    return named_after(fun, product)


@picklable
def tensor_jacobian_product(fun: Function, argnum: Argnum = 0) -> Function:
    """Make the function that multiplies a vector or tensor by the Jacobian of `fun`.

    Args:
        fun: The function.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.

    Returns:
        A function of `(*args, v)`, which contracts `v` with the leading axes of the Jacobian.
    """

    def product(*args: Tree, **kwargs: object) -> Tree:
        def contracted(*rest: object) -> Array:
            return np.tensordot(args[-1], call_back(fun, *rest, **kwargs), np.ndim(args[-1]))

        return jacobian(contracted, argnum)(*args[:-1])

    return named_after(fun, product)


hessian_vector_product = hessian_tensor_product
"""Another name for `hessian_tensor_product`."""
vector_jacobian_product = tensor_jacobian_product
"""Another name for `tensor_jacobian_product`."""


def _half_square(y: Array) -> Array:
    return np.sum(y * y, axis=-1) / 2


@picklable
def make_ggnvp(
    f: Transformable[P, object], g: Unary = _half_square, f_argnum: Argnum = 0
) -> Callable[P, Unary]:
    """Make the function that gives products with the Gauss-Newton matrix of `g(f(x))`.

    Args:
        f: The inner function.
        g: The loss. The default is half the sum of squares along the last axis.
        f_argnum: The position of `x` among the arguments of `f`, or several for a tuple of them.

    Returns:
        A function with the arguments of `f`. It gives `ggnvp`, where `ggnvp(v)` is the matrix times
        `v`.
    """

    def at(f: Unary, x: object) -> Unary:
        pull, out = pullback(f, x)
        push, curvature = _transposed(pull, out), pullback(grad(g), out)[0]
        return lambda v: pull(curvature(push(v)))

    return at_argnum(f, f_argnum, at)
