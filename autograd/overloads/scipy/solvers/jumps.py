"""Finds the jumps of an integrand or of an ODE's right-hand side, and tells if they can move.

A jump has a slope of zero on both sides. That is right while the jump stays at its time. If the
time depends on the state or on a parameter, the derivative has a further term for that shift. At
second order the same holds for a kink, which is a jump of the first derivative.

A jump may come from a branch, `where`, `floor`, `%` or a table, so it is found from values alone.
Bisection tells it from a steep slope: as an interval is halved, only a jump keeps its height.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from autograd.core.plain import is_inexact
from autograd.core.types import Array, NDArray
from autograd.overloads.scipy.solvers.closures import Closure
from autograd.transforms.jvp import jvp

# `rate(times, shift)` gives a row for each time. The state and the parameters have been moved by
# `shift` times a fixed direction.
Rate: TypeAlias = Callable[[NDArray, Array], Array]

_SMALLEST = 1e-5  # A jump below this fraction of the function's size may be rounding.
_WIDTH = 1e-11  # A jump is located to this fraction of the span.
_WIDE_NUDGE = 1e-3
_MOST_CANDIDATES = 4096


class Probe:
    """A random direction for the tracked values, in which each moves by about its own size."""

    def __init__(self, closure: Closure) -> None:
        self.plain, rng = closure.plain, np.random.default_rng(0)
        self._directions = [random_like(x, rng) if is_inexact(x) else None for x in self.plain]
        self.nudge = max(1e-7, 100 * closure.precision)

    def moved(self, shift: Array) -> list[Array]:
        pairs = zip(self.plain, self._directions, strict=True)
        return [x if d is None else (x + shift * d).astype(x.dtype) for x, d in pairs]

    def pushed(self, fn: Callable[..., Array], *pairs: Sequence[NDArray]) -> tuple[NDArray, ...]:
        """The value and the tangent of `fn(values, *arrays)`. Each pair is an array's two."""
        at, tangents = [x for x, _ in pairs], [d for _, d in pairs]
        return jvp(fn, [self.plain, *at], [self._directions, *tangents])


def random_like(x: NDArray, rng: np.random.Generator) -> NDArray:
    """Numbers of either sign, whose sizes are between a half and the whole of those in `x`."""
    draws = rng.uniform(-0.5, 0.5, x.shape)
    sizes = np.where(np.isfinite(x) & (x != 0), abs(x), 1)
    return np.asarray(sizes * (draws + np.copysign(0.5, draws)), x.dtype)


def _candidates(times: NDArray, values: NDArray, has_poles: bool) -> tuple[NDArray, ...]:
    """The cells and components whose slopes stand out from their neighbours', with those."""
    steps = np.diff(times)[:, None]
    slopes = np.diff(values, axis=0) / steps
    near = np.concatenate([slopes[[1, 1]], slopes, slopes[[-2, -2]]])
    bends = abs(np.diff(near, axis=0))
    # The size is not the largest value, since a brief stiff transient would then hide any jump.
    sizes = np.minimum(np.fmax(abs(values), 0), np.finfo(float).max)  # A NaN counts as zero.
    sizes = np.maximum(sizes[1:], sizes[:-1])
    floor = _SMALLEST * np.maximum(sizes, steps[:, 0] @ sizes / (times[-1] - times[0]))
    trend = (near[1:-3] + near[3:-1]) / 2
    usual = abs(near[3:-1] - near[1:-3]) + 2 * (bends[:-3] + bends[3:])
    excess = (abs(slopes - trend) - usual) * abs(steps) / floor
    if has_poles:  # A slope is unbounded at a cusp, where all the cells around stand out alike.
        is_pole = abs(slopes * steps) > 0.9 * sizes.max(0)
        excess[is_pole], trend[is_pole] = np.inf, 0
    cells, components = np.nonzero(excess > 1)
    best = np.argsort(-excess[cells, components])[:_MOST_CANDIDATES]
    cells, components = cells[best], components[best]
    return cells, components, trend[cells, components]


def _moving_jump(
    rate: Rate, times: NDArray, values: NDArray, nudge: float, has_poles: bool = False
) -> float | None:
    is_new = np.append(True, np.diff(times) != 0)
    times, values = times[is_new], values[is_new]
    cells, parts, trend = _candidates(times, values, has_poles)
    width = _WIDTH * max(abs(times[-1] - times[0]), abs(times).max() / 100)

    def level(t: NDArray, shift: float = 0.0) -> NDArray:
        return rate(t, np.asarray(shift))[np.arange(len(t)), parts] - trend * (t - origin)

    a, b, origin = times[cells], times[cells + 1], times[cells]
    left, right = values[cells, parts], values[cells + 1, parts] - trend * (b - a)
    least = abs(right - left) / 3
    while len(a) and abs(b - a).max() > width:
        middle = np.where(abs(b - a) > width, (a + b) / 2, a)
        y = level(middle)
        is_left = abs(y - left) > abs(right - y)
        a, left = np.where(is_left, a, middle), np.where(is_left, left, y)
        b, right = np.where(is_left, middle, b), np.where(is_left, y, right)
        kept = abs(right - left) > least
        a, b, left, right, least, parts, trend, origin = (
            x[kept] for x in (a, b, left, right, least, parts, trend, origin)
        )
    if not len(a):
        return None
    # At the jump itself the value may lie between those of the two sides.
    a, b = a - 2 * (b - a), b + 2 * (b - a)
    left, right = level(a), level(b)
    for shift in (nudge, -nudge):
        for t, other in ((a, right), (b, left)):
            for k in np.flatnonzero(abs(level(t, shift) - other) < abs(right - left) / 4):
                return float(t[k])
    # A delay that is short beside the span moves the jump less than the width to which it is known.
    # A wider shift changes the two sides too, so it tests only whether they still differ.
    for shift in (_WIDE_NUDGE, -_WIDE_NUDGE):
        try:
            heights = abs(level(b, shift) - level(a, shift))
        except Exception:  # The shift has left the function's domain.
            continue
        for k in np.flatnonzero(heights < abs(right - left) / 100):
            return float(a[k])
    return None


def moving_jump(
    rate: Rate, times: NDArray, samples: Sequence[NDArray], nudge: float, order: int
) -> float | None:
    """A time at which a jump moves, or None. `samples` are the rate at `times`, and its slope."""
    if len(times) < 4:
        return None
    found = _moving_jump(rate, times, samples[0], nudge)
    if found is not None or order < 2:
        return found

    def slope(t: NDArray, shift: Array) -> Array:
        return jvp(lambda s: rate(t, s), (shift,), (1.0,))[1]

    return _moving_jump(slope, times, samples[1], nudge, has_poles=True)
