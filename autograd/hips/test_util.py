"""HIPS's `autograd.test_util`, over `autograd.testing`."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd import testing
from autograd.core import trees
from autograd.core.operands import as_array
from autograd.hips.differential_operators import at_argnum, pullback, pushforward
from autograd.kernels import backend
from autograd.transforms.grad import Function
from autograd.transforms.selection import is_differentiable

__all__ = [
    "check_equivalent",
    "check_grads",
    "check_jvp",
    "check_vjp",
    "combo_check",
    "scalar_close",
]

_MODES = {"fwd": ("forward", "JVP"), "rev": ("reverse", "VJP")}
_TOLERANCE = 1e-6


def scalar_close(a: Any, b: Any) -> bool:
    """Whether two numbers differ by less than 1e-6, absolutely or relative to their sum."""
    return bool(abs(a - b) < _TOLERANCE * max(1, abs(a + b)))


def check_equivalent(x: Any, y: Any) -> None:
    """Raise an `AssertionError` unless structures, shapes and dtypes match and values are close."""
    leaves, structure = trees.flatten(x)
    try:
        others = trees.flatten_like(structure, y, "y", "x")
    except ValueError as error:
        raise AssertionError(str(error)) from None
    for a, b in zip(map(np.asarray, leaves), map(np.asarray, others), strict=True):
        np.testing.assert_allclose(a, b, _TOLERANCE, _TOLERANCE, equal_nan=False, strict=True)


def _random_like(tree: Any, rng: np.random.Generator) -> Any:
    def leaf(x: Any) -> Any:
        if not is_differentiable(x):
            return 0.0
        x = as_array(x)
        real, imaginary = rng.standard_normal((2, *x.shape))
        draw = np.asarray(real + 1j * imaginary if x.dtype.kind == "c" else real, x.dtype)
        return backend.beside(draw, x)

    return trees.map_leaves(leaf, tree)


def _check(f: Function, x: Any, name: str, modes: Sequence[str], order: int) -> None:
    rng = np.random.default_rng(order)
    for mode in modes:
        ours, kind = _MODES[mode]
        try:
            # The spare float makes an empty argument, or a constant result, one like any other.
            testing.check_grads(lambda x, spare: (f(x), 0 * spare), (x, 0.0), 1, modes=[ours])
        except AssertionError as error:
            raise AssertionError(f"Derivative ({kind}) check of {name} failed: {error}") from None
        if order > 1:
            # The vector is an argument too, so a rule's own use of it is differentiated.
            v = _random_like(x if mode == "fwd" else f(x), rng)
            derived = _derivative(f, mode)
            _check(derived, (x, v), f"{kind.lower()}_{name}", modes, order - 1)


def _derivative(f: Function, mode: str) -> Function:
    if mode == "fwd":
        return lambda pair: pushforward(f, pair[0])(pair[1])[1]
    return lambda pair: pullback(f, pair[0])[0](pair[1])


def check_grads(
    fun: Function, argnum: Any = 0, modes: Sequence[str] = ("fwd", "rev"), order: int = 2
) -> Function:
    """The function that checks `fun`'s derivatives at its arguments against finite differences."""
    if order < 1 or not modes or not set(modes) <= set(_MODES):
        raise ValueError("check_grads needs order >= 1, and modes among 'fwd' and 'rev'")
    name = getattr(fun, "__name__", repr(fun))
    return at_argnum(fun, argnum, lambda f, x: _check(f, x, name, modes, order))


def check_vjp(f: Function, x: Any) -> None:
    check_grads(f, modes=["rev"], order=1)(x)


def check_jvp(f: Function, x: Any) -> None:
    check_grads(f, modes=["fwd"], order=1)(x)


def combo_check(fun: Function, *args: Any, **kwargs: Any) -> Function:
    """Like `check_grads`, but its function takes a list of values for each argument."""
    check = check_grads(fun, *args, **kwargs)

    def check_all(*positional: Any, **named: Any) -> None:
        for values in itertools.product(*positional, *named.values()):
            keywords = dict(zip(named, values[len(positional) :], strict=True))
            check(*values[: len(positional)], **keywords)

    return check_all
