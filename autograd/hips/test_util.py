"""HIPS's `autograd.test_util`, written on `autograd.testing`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from autograd import testing
from autograd.core import trees
from autograd.core.operands import as_array
from autograd.core.types import Tree
from autograd.hips.differential_operators import Argnum, Unary, at_argnum, pullback, pushforward
from autograd.kernels import backend
from autograd.source.following import call_back
from autograd.transforms.selection import is_differentiable
from autograd.transforms.types import Function, P, Transformable

__all__ = [
    "check_equivalent",
    "check_grads",
    "check_jvp",
    "check_vjp",
    "combo_check",
    "scalar_close",
]

# For each of HIPS's names for a mode: our name, and that of its rules.
_MODES = {"fwd": ("forward", "JVP"), "rev": ("reverse", "VJP")}
_TOLERANCE = 1e-6


def scalar_close(a: complex, b: complex) -> bool:
    """Compare two numbers.

    Args:
        a: One number.
        b: The other.

    Returns:
        Whether they differ by less than 1e-6, absolutely or relative to their sum.
    """
    return bool(abs(a - b) < _TOLERANCE * max(1, abs(a + b)))


def check_equivalent(x: object, y: object) -> None:
    """Compare two nests of containers.

    Args:
        x: One value.
        y: The other.

    Raises:
        AssertionError: Unless structures, shapes and dtypes match, and the values are within 1e-6.
    """
    leaves, structure = trees.flatten(x)
    try:
        others = trees.flatten_like(structure, y, "y", "x")
    except ValueError as error:
        raise AssertionError(str(error)) from None
    for a, b in zip(map(np.asarray, leaves), map(np.asarray, others), strict=True):
        np.testing.assert_allclose(a, b, _TOLERANCE, _TOLERANCE, equal_nan=False, strict=True)


def _random_like(tree: object, rng: np.random.Generator) -> object:
    def leaf(x: object) -> object:
        if not is_differentiable(x):
            return 0.0
        x = as_array(x)
        real, imaginary = rng.standard_normal((2, *x.shape))
        draw = np.asarray(real + 1j * imaginary if x.dtype.kind == "c" else real, x.dtype)
        return backend.beside(draw, x)

    return trees.map_leaves(leaf, tree)


def _check(f: Unary, x: object, name: str, modes: Sequence[str], order: int) -> None:
    """Check the first derivatives of `f`, and then those of its JVP and VJP in turn."""
    rng = np.random.default_rng(order)
    for mode in modes:
        ours, kind = _MODES[mode]
        try:
            # With a spare float, even an empty argument or a constant result can be checked.
            testing.check_grads(
                lambda x, spare: (call_back(f, x), 0 * spare), (x, 0.0), 1, modes=[ours]
            )
        except AssertionError as error:
            raise AssertionError(f"Derivative ({kind}) check of {name} failed: {error}") from None
        if order > 1:
            # The vector is an argument too, so a rule's own use of it is differentiated.
            v = _random_like(x if mode == "fwd" else f(x), rng)
            derived = _derivative(f, mode)
            _check(derived, (x, v), f"{kind.lower()}_{name}", modes, order - 1)


def _derivative(f: Unary, mode: str) -> Unary:
    """The JVP or VJP of `f`, as a function of the pair of the argument and the vector."""
    if mode == "fwd":
        return lambda pair: pushforward(f, pair[0])(pair[1])[1]
    return lambda pair: pullback(f, pair[0])[0](pair[1])


def check_grads(
    fun: Transformable[P, object],
    argnum: Argnum = 0,
    modes: Sequence[str] = ("fwd", "rev"),
    order: int = 2,
) -> Callable[P, None]:
    """Make the function that checks the derivatives of `fun` against finite differences.

    Args:
        fun: The function.
        argnum: The position of the argument to differentiate by, or several for a tuple of them.
        modes: Some of "fwd" and "rev".
        order: The highest order of derivative.

    Returns:
        A function with the arguments of `fun`. It raises an `AssertionError` for a wrong
        derivative.

    Example:
        >>> check_grads(lambda x: x**3)(2.0)
    """
    if order < 1 or not modes or not set(modes) <= set(_MODES):
        raise ValueError("check_grads needs order >= 1, and modes among 'fwd' and 'rev'")
    name = getattr(fun, "__name__", repr(fun))
    return at_argnum(fun, argnum, lambda f, x: _check(f, x, name, modes, order))


def check_vjp(f: Unary, x: object) -> None:
    """Check the first derivative by reverse mode against finite differences.

    Args:
        f: A function of one argument.
        x: The argument.

    Raises:
        AssertionError: If the derivative is wrong.
    """
    check_grads(f, modes=["rev"], order=1)(x)


def check_jvp(f: Unary, x: object) -> None:
    """Check the first derivative by forward mode against finite differences.

    Args:
        f: A function of one argument.
        x: The argument.

    Raises:
        AssertionError: If the derivative is wrong.
    """
    check_grads(f, modes=["fwd"], order=1)(x)


def combo_check(fun: Function, *args: Tree, **kwargs: Tree) -> Callable[..., None]:
    """Make the function that runs `check_grads` at every combination of some arguments.

    Args:
        fun: The function.
        *args: Further arguments for `check_grads`.
        **kwargs: Keyword arguments for `check_grads`.

    Returns:
        A function that takes a list of values in place of each argument of `fun`.
    """
    check = check_grads(fun, *args, **kwargs)

    def check_all(*positional: Iterable[object], **named: Iterable[object]) -> None:
        for values in itertools.product(*positional, *named.values()):
            keywords = dict(zip(named, values[len(positional) :], strict=True))
            check(*values[: len(positional)], **keywords)

    return check_all
