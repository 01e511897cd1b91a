"""Checks derivatives against finite differences."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from autograd.core import trees
from autograd.core.devices import gpu_among
from autograd.core.operands import as_array
from autograd.core.tensor import raw, to_plain
from autograd.core.types import Array, NDArray
from autograd.kernels import backend
from autograd.source.following import call_back
from autograd.transforms.grad import vjp
from autograd.transforms.jvp import jvp
from autograd.transforms.selection import is_differentiable

__all__ = ["check_grads"]

_Flat: TypeAlias = Callable[..., list[Array]]  # A function from floating arrays to a list of them.


def check_grads(
    fn: Callable[..., object],
    args: Sequence[object],
    order: int = 2,
    *,
    modes: Sequence[str] = ("forward", "reverse"),
    rtol: float | None = None,
) -> None:
    """Compare the derivatives of `fn` with finite differences, along seeded random directions.

    Args:
        fn: The function.
        args: The arguments at which to check it, as a tuple. Every float in them is varied.
        order: The highest order of derivative. Each nesting of `modes` up to it is checked.
        modes: Some of "forward" and "reverse".
        rtol: The tolerance, relative to the largest derivative. The default is 1e-6, or 1e-2 in
            single precision.

    Raises:
        AssertionError: If a derivative is wrong. The message names its order and its modes.

    Example:
        >>> check_grads(lambda x: np.sin(x) * x, (np.array([0.3, -1.2]),))
    """
    if not isinstance(args, tuple | list):
        raise TypeError("check_grads takes the arguments as a tuple: write check_grads(f, (x,))")
    if order < 1 or not modes or not set(modes) <= {"forward", "reverse"}:
        raise ValueError("check_grads needs order >= 1, and modes among 'forward' and 'reverse'")
    leaves, structure = trees.flatten(tuple(args))
    varied = [k for k, x in enumerate(leaves) if is_differentiable(x)]
    if not varied:
        raise ValueError("check_grads found no floating argument: pass floats, such as 3.0")

    def flat(*xs: Array) -> list[Array]:
        given = dict(zip(varied, xs, strict=True))
        args = trees.unflatten(structure, [given.get(k, x) for k, x in enumerate(leaves)])
        result = call_back(fn, *args)
        return [as_array(y) for y in trees.flatten(result)[0] if is_differentiable(y)]

    xs = [to_plain(as_array(leaves[k]), "check_grads") for k in varied]
    with backend.using(gpu_among(xs) or "cpu"):
        _Checker(modes, rtol).check(flat, xs, order, ())


class _Mismatch(NamedTuple):
    derivative: NDArray
    estimate: NDArray  # The same quantity, from finite differences.


class _Checker:
    """The settings and the random directions of one call of `check_grads`."""

    def __init__(self, modes: Sequence[str], rtol: float | None) -> None:
        self.modes, self.rtol, self.rng = modes, rtol, np.random.default_rng(0)

    def random_like(self, x: NDArray) -> NDArray:
        """A direction for `x`. No element is near zero, so that each of them is tested."""
        shape = (2, *x.shape)
        real, imaginary = self.rng.choice([-1, 1], shape) * self.rng.uniform(0.5, 1, shape)
        draw = np.asarray(real + 1j * imaginary if x.dtype.kind == "c" else real, x.dtype)
        return backend.beside(draw, raw(x))

    def check(self, fn: _Flat, xs: list[NDArray], order: int, path: tuple[str, ...]) -> None:
        """Check `order` more derivatives of `fn`, which was itself made by the modes in `path`."""
        ys = _plain_outputs(fn, xs)
        tangents, cotangents = [self.random_like(x) for x in xs], [self.random_like(y) for y in ys]
        eps = max(float(np.finfo(x.dtype).eps) for x in [*xs, *ys])
        rtol = self.rtol or (1e-6 if eps < 1e-10 else 1e-2)
        derived: dict[str, _Flat] = {
            "forward": lambda *at: jvp(fn, at, tangents)[1],
            "reverse": lambda *at: list(vjp(fn, *at)[1](cotangents)),
        }
        for mode in self.modes:
            seeds = cotangents if mode == "reverse" else None
            mismatch = _compare(fn, xs, tangents, seeds, derived[mode](*xs), eps, rtol)
            if mismatch is not None:
                raise AssertionError(
                    f"the derivative of order {len(path) + 1}, by {' over '.join((mode, *path))} "
                    f"mode, is {mismatch.derivative} along a random direction, but finite "
                    f"differences give {mismatch.estimate}"
                )
            if order > 1:
                self.check(derived[mode], xs, order - 1, (mode, *path))


def _compare(
    fn: _Flat,
    xs: Sequence[NDArray],
    tangents: Sequence[NDArray],
    cotangents: Sequence[NDArray] | None,
    found: Sequence[NDArray],
    eps: float,
    rtol: float,
) -> _Mismatch | None:
    """The derivative and its estimate, unless they agree at one of a few step sizes.

    `found` is the outputs' tangents or, if there are `cotangents`, the gradients that they gave.
    Gradients are compared by one number: the cotangents times the Jacobian times the tangents.
    """
    scale = max([1.0, *[float(abs(x).max()) for x in xs if x.size]])
    first: _Mismatch | None = None
    for step in (eps**0.25, eps**0.25 / 30, eps**0.25 * scale, eps**0.25 / 1000):
        with np.errstate(all="ignore"):
            slopes, sizes = _differences(fn, xs, tangents, step)
        noise = _joined([8 * eps * size / step for size in sizes])
        slack: ArrayLike
        if cotangents is None:
            got, want, slack = _joined(found), _joined(slopes), noise
            size = abs(want).max(initial=0)
        else:
            terms = _joined([u * slope for u, slope in zip(cotangents, slopes, strict=True)]).real
            got = _joined([g * v for g, v in zip(found, tangents, strict=True)]).real.sum()
            want, slack, size = terms.sum(), np.linalg.norm(noise), np.linalg.norm(terms)
        # A later step counts only if its rounding error is too small to excuse a wrong derivative.
        if first is None or np.all(slack <= 0.05 * size):
            if np.all(abs(got - want) <= rtol * size + slack):
                return None
        first = first or _Mismatch(got, want)
    return first


def _plain_outputs(fn: _Flat, xs: Sequence[NDArray]) -> list[NDArray]:
    return [to_plain(y, "check_grads") for y in fn(*[x.copy() for x in xs])]


def _joined(arrays: Sequence[NDArray]) -> NDArray:
    """All the elements, as one vector on the host."""
    flat = [backend.to_device(x, "cpu").reshape(-1) for x in arrays]
    return np.concatenate([np.zeros(0), *flat])


def _differences(
    fn: _Flat, xs: Sequence[NDArray], tangents: Sequence[NDArray], step: float
) -> tuple[list[NDArray], list[NDArray]]:
    """Five-point slopes along `tangents`, and the size of the values that they came from."""
    runs = [
        _plain_outputs(fn, [x + k * step * v for x, v in zip(xs, tangents, strict=True)])
        for k in (-2, -1, 1, 2)
    ]
    outputs = list(zip(*runs, strict=True))
    slopes = [(8 * (c - b) - (d - a)) / (12 * step) for a, b, c, d in outputs]
    return slopes, [abs(a) + abs(d) + (abs(a).max() if a.size else 0) for a, _, _, d in outputs]
