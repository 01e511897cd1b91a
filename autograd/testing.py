"""Checks derivatives against finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.devices import gpu_among
from autograd.core.operands import as_array
from autograd.core.tensor import raw, to_plain
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.transforms.grad import vjp
from autograd.transforms.jvp import jvp
from autograd.transforms.selection import is_differentiable

__all__ = ["check_grads"]

Flat = Callable[..., list[Array]]


def check_grads(
    fn: Callable[..., Any],
    args: Sequence[Any],
    order: int = 2,
    *,
    modes: Sequence[str] = ("forward", "reverse"),
    rtol: float | None = None,
) -> None:
    """Raise an `AssertionError` unless the derivatives of `fn` at `args` are right.

    Each of `modes` is compared with finite differences along seeded random directions, and so is
    each nesting of them up to `order`. `rtol` defaults to 1e-6, or 1e-2 in single precision.
    """
    if not isinstance(args, tuple | list):
        raise TypeError("check_grads takes the arguments as a tuple: write check_grads(f, (x,))")
    if order < 1 or not modes or not set(modes) <= {"forward", "reverse"}:
        raise ValueError("check_grads needs order >= 1, and modes among 'forward' and 'reverse'")
    leaves, structure = trees.flatten(tuple(args))
    places = [k for k, x in enumerate(leaves) if is_differentiable(x)]
    if not places:
        raise ValueError("check_grads found no floating argument: pass floats, such as 3.0")

    def flat(*xs: Array) -> list[Array]:
        given = dict(zip(places, xs, strict=True))
        result = fn(*trees.unflatten(structure, [given.get(k, x) for k, x in enumerate(leaves)]))
        return [as_array(y) for y in trees.flatten(result)[0] if is_differentiable(y)]

    xs = [to_plain(as_array(leaves[k]), "check_grads") for k in places]
    with backend.using(gpu_among(xs) or "cpu"):
        _Checker(modes, rtol).check(flat, xs, order, ())


class _Checker:
    def __init__(self, modes: Sequence[str], rtol: float | None) -> None:
        self.modes, self.rtol, self.rng = modes, rtol, np.random.default_rng(0)

    def random_like(self, x: Array) -> Array:
        real, imaginary = self.rng.choice([-1, 1], (2, *x.shape)) * self.rng.uniform(
            0.5, 1, (2, *x.shape)
        )
        draw = np.asarray(real + 1j * imaginary if x.dtype.kind == "c" else real, x.dtype)
        return backend.beside(draw, raw(x))

    def check(self, fn: Flat, xs: list[Array], order: int, path: tuple[str, ...]) -> None:
        ys = _plain(fn, xs)
        vs, us = [self.random_like(x) for x in xs], [self.random_like(y) for y in ys]
        eps = max(float(np.finfo(x.dtype).eps) for x in [*xs, *ys])
        rtol = self.rtol or (1e-6 if eps < 1e-10 else 1e-2)
        derived: dict[str, Flat] = {
            "forward": lambda *at: jvp(fn, at, vs)[1],
            "reverse": lambda *at: list(vjp(fn, *at)[1](us)),
        }
        for mode in self.modes:
            found = derived[mode](*xs)
            miss = self._miss(fn, xs, vs, us if mode == "reverse" else None, found, eps, rtol)
            if miss is not None:
                raise AssertionError(
                    f"the derivative of order {len(path) + 1}, by {' over '.join((mode, *path))} "
                    f"mode, is {miss[0]} along a random direction, but finite differences give "
                    f"{miss[1]}"
                )
            if order > 1:
                self.check(derived[mode], xs, order - 1, (mode, *path))

    def _miss(
        self, fn: Flat, xs: Any, vs: Any, us: Any, found: Any, eps: float, rtol: float
    ) -> tuple[Any, Any] | None:
        """The derivative and its estimate, unless they agree at one of a few step sizes."""
        scale = max([1.0, *[float(abs(x).max()) for x in xs if x.size]])
        first = None
        for step in (eps**0.25, eps**0.25 / 30, eps**0.25 * scale, eps**0.25 / 1000):
            with np.errstate(all="ignore"):
                slopes, sizes = _differences(fn, xs, vs, step)
            noise = [8 * eps * size / step for size in sizes]
            if us is None:
                got, want, slack = _joined(found), _joined(slopes), _joined(noise)
                size = abs(want).max(initial=0)
            else:
                terms = _joined([u * slope for u, slope in zip(us, slopes, strict=True)]).real
                got = _joined([g * v for g, v in zip(found, vs, strict=True)]).real.sum()
                want, slack = terms.sum(), np.linalg.norm(_joined(noise))
                size = np.linalg.norm(terms)
            first = first or (got, want)
            if np.all(slack <= 0.05 * size) or first[1] is want:
                if np.all(abs(got - want) <= rtol * size + slack):
                    return None
        return first


def _plain(fn: Flat, xs: Sequence[Array]) -> list[Array]:
    return [to_plain(y, "check_grads") for y in fn(*[x.copy() for x in xs])]


def _joined(arrays: Sequence[Array]) -> Any:
    flat = [backend.to_device(x, "cpu").reshape(-1) for x in arrays]
    return np.concatenate([np.zeros(0), *flat])


def _differences(fn: Flat, xs: Any, vs: Any, step: float) -> tuple[list[Array], list[Array]]:
    """Five-point slopes along `vs`, and the size of the values that they came from."""
    runs = [
        _plain(fn, [x + k * step * v for x, v in zip(xs, vs, strict=True)]) for k in (-2, -1, 1, 2)
    ]
    outputs = list(zip(*runs, strict=True))
    slopes = [(8 * (c - b) - (d - a)) / (12 * step) for a, b, c, d in outputs]
    return slopes, [abs(a) + abs(d) + (abs(a).max() if a.size else 0) for a, _, _, d in outputs]
