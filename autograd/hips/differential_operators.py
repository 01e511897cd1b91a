"""HIPS's differential operators. `argnum` is a position, or several for a tuple of arguments."""

import inspect
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.naming import named_after
from autograd.core.operands import as_array
from autograd.core.types import Array
from autograd.ops.families import filled
from autograd.ops.shape import cast, expand
from autograd.transforms.custom import recompute as checkpoint
from autograd.transforms.grad import Function, grad, value_and_grad, vjp
from autograd.transforms.jacobians import hessian
from autograd.transforms.jacobians import jacrev as jacobian
from autograd.transforms.jvp import jvp
from autograd.transforms.results import kind_of
from autograd.transforms.selection import is_differentiable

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


def at_argnum(fun: Function, argnum: Any, then: Callable[[Function, Any], Any]) -> Function:
    """The function that calls `then(f, x)`, with `f` as `fun` of the chosen arguments `x` alone."""
    several = isinstance(argnum, tuple | list)
    places = [operator.index(k) for k in (argnum if several else [argnum])]

    def applied(*args: Any, **kwargs: Any) -> Any:
        if not all(-len(args) <= k < len(args) for k in places):
            raise ValueError(f"argnum={argnum} is out of range for {len(args)} arguments")
        if len({k % len(args) for k in places}) < len(places):
            raise ValueError(f"argnum={argnum} repeats a position: request each argument once")

        def unary(x: Any) -> Any:
            given = list(args)
            for k, value in zip(places, x if several else [x], strict=True):
                given[k] = value
            return fun(*given, **kwargs)

        chosen = tuple(args[k] for k in places) if several else args[places[0]]
        return then(unary, trees.replace(_promoted, chosen))

    return named_after(fun, applied)


def _promoted(x: Any) -> Any:
    """HIPS differentiates by an array of integers, and lifelines passes its times as one."""
    return x.astype(np.float64) if isinstance(x, np.ndarray) and x.dtype.kind in "iu" else x


def _floats(x: Any) -> Any:
    """`x`, which must hold nothing but floats: skipping an integer would look like a zero."""
    for leaf in trees.flatten(x)[0]:
        if not is_differentiable(leaf):
            kind = getattr(leaf, "dtype", type(leaf).__name__)
            raise TypeError(f"cannot differentiate by {kind}: pass floats, such as 3.0")
    return x


def _conformed(seed: Any, model: Any) -> Any:
    """`seed` in the dtypes of `model`. HIPS also takes a list for an array, and one number."""

    def leaf(x: Any, y: Any) -> Any:
        if kind_of(y) not in "fc":
            return 0
        x, y = as_array(x), as_array(y)
        return cast(x if x.ndim else expand(x, y.shape), y.dtype)

    leaves, structure = trees.flatten(model)
    if structure is None:
        return leaf(seed, model)
    given = trees.flatten_like(structure, seed, "the vector", "its counterpart")
    return trees.unflatten(structure, map(leaf, given, leaves))


def full(tree: Any, fill: float) -> Any:
    def leaf(x: Array) -> Array:
        return filled(x.shape, fill, x.dtype, x)

    return trees.map_leaves(lambda x: leaf(as_array(x)) if is_differentiable(x) else 0.0, tree)


def pullback(f: Function, x: Any) -> tuple[Function, Any]:
    """`(the function from a seed to the gradient, f(x))`, also where either holds no floats."""
    # Each side has one more float, so that there is always something to differentiate.
    (out, _), pull = vjp(lambda x, spare: (f(x), spare), _floats(x), 0.0)

    def gradient(seed: Any) -> Any:
        found = pull((_conformed(seed, out), 0.0))[0]
        return x if found is None else found

    return gradient, out


def pushforward(f: Function, x: Any) -> Function:
    """The function from a tangent to `(f(x), its tangent)`."""
    _floats(x)
    return lambda v: jvp(lambda x, spare: f(x), (x, 0.0), (_conformed(v, x), 0.0))


def make_vjp(fun: Function, argnum: Any = 0) -> Function:
    """`make_vjp(fun)(*args)` is `(vjp, value)`, where `vjp(g)` pulls `g` back."""
    return at_argnum(fun, argnum, pullback)


def make_jvp(fun: Function, argnum: Any = 0) -> Function:
    """`make_jvp(fun)(*args)(v)` is `(value, derivative along v)`."""
    return at_argnum(fun, argnum, pushforward)


def make_jvp_reversemode(fun: Function, argnum: Any = 0) -> Function:
    """`make_jvp_reversemode(fun)(*args)(v)` is the derivative along `v`. `fun` runs once."""
    return at_argnum(fun, argnum, lambda f, x: _transposed(*pullback(f, x)))


def _transposed(pull: Function, out: Any) -> Function:
    return pullback(pull, full(out, 0))[0]


def deriv(fun: Function, argnum: Any = 0) -> Function:
    """The derivative along a tangent of ones, by forward mode."""
    return at_argnum(fun, argnum, lambda f, x: pushforward(f, x)(full(x, 1))[1])


def elementwise_grad(fun: Function, argnum: Any = 0) -> Function:
    """The gradient of the sum of the outputs: for an elementwise `fun`, each element's slope."""

    def slopes(f: Function, x: Any) -> Any:
        def summed(x: Any) -> Any:
            leaves = trees.flatten(f(x))[0]
            return leaves[0] if len(leaves) == 1 else sum(map(np.sum, leaves))

        return grad(summed)(x)

    return at_argnum(fun, argnum, slopes)


def holomorphic_grad(fun: Function, argnum: Any = 0) -> Function:
    """The complex derivative of a holomorphic `fun`."""

    def slope(f: Function, x: Any) -> Any:
        if not any(kind_of(leaf) == "c" for leaf in trees.flatten(x)[0]):
            warnings.warn(
                "holomorphic_grad got a real input, so it gives only the real part: pass x + 0j",
                stacklevel=3,
            )
        return grad(lambda x: np.real(f(x)))(x)

    return at_argnum(fun, argnum, slope)


def grad_and_aux(fun: Function, argnum: Any = 0) -> Function:
    """For a `fun` that returns `(value, aux)`: the function that gives `(gradient, aux)`."""
    both = grad(fun, argnum, has_aux=True)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        found, (aux,) = both(*args, **kwargs)
        return found, aux

    return named_after(fun, gradient)


def grad_named(fun: Function, argname: str) -> Function:
    """The gradient by the argument called `argname`, which is passed by position."""
    names = list(inspect.signature(fun).parameters)
    if argname not in names:
        raise ValueError(f"the function has no argument {argname!r}: it has {names}")
    return grad(fun, names.index(argname))


def multigrad_dict(fun: Function) -> Function:
    """The gradients by all arguments, defaults included, as a dict by name."""
    signature = inspect.signature(fun)

    def by_name(arguments: Any) -> Any:
        bound = inspect.BoundArguments(signature, arguments)
        return fun(*bound.args, **bound.kwargs)

    def gradients(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return grad(by_name)(dict(bound.arguments))

    return named_after(fun, gradients)


def make_hvp(fun: Function, argnum: Any = 0) -> Function:
    """`make_hvp(fun)(*args)` is `(hvp, gradient)`, where `hvp(v)` is the Hessian times `v`."""
    return at_argnum(fun, argnum, lambda f, x: pullback(grad(f), x))


def hessian_tensor_product(fun: Function, argnum: Any = 0) -> Function:
    """The function of `(*args, v)` that gives the Hessian times `v`."""
    at = make_hvp(fun, argnum)

    def product(*args: Any, **kwargs: Any) -> Any:
        return at(*args[:-1], **kwargs)[0](args[-1])

    return named_after(fun, product)


def tensor_jacobian_product(fun: Function, argnum: Any = 0) -> Function:
    """The function of `(*args, v)` that sums the Jacobian's leading axes against `v`."""

    def product(*args: Any, **kwargs: Any) -> Any:
        def contracted(*rest: Any) -> Array:
            return np.tensordot(args[-1], fun(*rest, **kwargs), np.ndim(args[-1]))

        return jacobian(contracted, argnum)(*args[:-1])

    return named_after(fun, product)


hessian_vector_product = hessian_tensor_product
vector_jacobian_product = tensor_jacobian_product


def _half_square(y: Array) -> Array:
    return np.sum(y * y, axis=-1) / 2


def make_ggnvp(f: Function, g: Function = _half_square, f_argnum: Any = 0) -> Function:
    """`make_ggnvp(f, g)(*args)(v)` is the Gauss-Newton matrix of `g(f(x))` times `v`."""

    def at(f: Function, x: Any) -> Function:
        pull, out = pullback(f, x)
        push, curvature = _transposed(pull, out), pullback(grad(g), out)[0]
        return lambda v: pull(curvature(push(v)))

    return at_argnum(f, f_argnum, at)
