"""Finds the jumps of an ODE's right-hand side along a solution, and warns if they can move.

The sensitivity and adjoint equations differentiate the right-hand side, and a jump has a slope of
zero on both sides. That is right while the jump stays at its time. If the time depends on the state
or on a parameter, the solution has a further term for that shift, which those equations miss.

A jump may come from a branch, `where`, `floor`, `%` or a table, so it is found from values alone. A
solver takes short steps across one, and bisection tells it from a bend within such a step: as the
interval is halved, a bend's distance from the chord shrinks and a jump's does not.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from autograd.core.tensor import doubt
from autograd.core.types import NDArray

# `slope(y, t, *arrays)` gives dy/dt, on plain arrays.
Slope: TypeAlias = Callable[..., NDArray]

_SMALLEST = 1e-5  # A jump below this fraction of the right-hand side's size may be rounding.
_NUDGE = 1e-9  # This relative change is far above the precision with which a jump is located.


class Path(Protocol):
    """The parts that we use of a result of SciPy's `solve_ivp`."""

    t: NDArray  # The times of the solver's steps.
    y: NDArray  # The state at those times, one in each column.
    sol: Callable[[float], NDArray]  # The interpolant, if `dense_output` was set.


class _Point(NamedTuple):
    """The right-hand side at one time."""

    time: float
    rate: NDArray


class _Interval(NamedTuple):
    """An interval of the bisection."""

    gap: float  # The distance of the middle from the chord, in units of the smallest jump.
    start: _Point
    middle: _Point
    end: _Point


class _Jump(NamedTuple):
    """Two close times on either side of a jump, and the component of dy/dt that jumps most."""

    before: float
    after: float
    component: int


def warn_of_moving_jumps(
    slope: Slope, path: Path, arrays: Sequence[NDArray], moved: Sequence[int], tolerance: NDArray
) -> bool:
    """Warn of the first jump along `path` whose time can move, and return whether there is one.

    `moved` holds the positions of the `arrays` that are being differentiated, and `tolerance` is
    the solution's absolute error in each component.
    """
    for jump in _jumps(lambda t: slope(path.sol(t), t, *arrays), path.t, tolerance):
        if _moves(slope, path, jump, arrays, moved):
            doubt(
                f"odeint's function jumps at t = {jump.after:.6g}, at a time that depends on the "
                "state or on what is being differentiated, and the derivative misses the shift of "
                "that time. Solve up to the switch and from it in two calls, with its time in "
                "`t`, or smooth the jump, as with tanh."
            )
            return True
    return False


def _jumps(rate: Callable[[float], NDArray], times: NDArray, tolerance: NDArray) -> Iterator[_Jump]:
    """The jumps of `rate`, at most one between each two neighbouring `times`."""
    rates = np.array([rate(t) for t in times])
    span = abs(times[-1] - times[0])
    # Bisection stops well before the two times are neighbouring floats, because at the jump itself
    # the rate may lie between those of the two sides.
    width = _NUDGE / 100 * max(span, abs(times).max() / 100)
    floor = np.maximum(_SMALLEST * abs(rates).max(axis=0), 100 * tolerance / span)
    floor = np.maximum(floor, np.finfo(float).tiny)

    def halved(start: _Point, end: _Point) -> _Interval:
        time = start.time + (end.time - start.time) / 2
        middle = _Point(time, np.array(rate(time)))
        gap = abs(middle.rate - (start.rate + end.rate) / 2) / floor
        return _Interval(gap.max(), start, middle, end)

    for step in itertools.pairwise(map(_Point, times, rates)):
        gap, start, middle, end = halved(*step)
        least = max(gap / 3, 0.5)
        while gap > least and abs(end.time - start.time) > width:
            halves = halved(start, middle), halved(middle, end)
            gap, start, middle, end = max(halves, key=lambda half: half.gap)
        if gap > least:
            yield _Jump(start.time, end.time, int(np.argmax(abs(end.rate - start.rate) / floor)))


def _moves(
    slope: Slope, path: Path, jump: _Jump, arrays: Sequence[NDArray], moved: Sequence[int]
) -> bool:
    """Whether a nudge to the state and the parameters takes one side of a jump to the other."""
    rng = np.random.default_rng(0)
    times, component = (jump.before, jump.after), jump.component
    sides = [slope(path.sol(t), t, *arrays)[component] for t in times]

    def nudge(x: NDArray, size: NDArray) -> NDArray:
        past_the_jump = 100 * abs(times[1] - times[0]) / abs(path.t[-1] - path.t[0])
        relative = max(_NUDGE, past_the_jump, 4 * float(np.finfo(x.dtype).eps))
        return np.where(size > 0, size, 1) * relative * rng.uniform(1, 2, x.shape)

    for _ in range(2):
        by_state = nudge(path.y[:, 0], abs(path.y).max(axis=1))
        by_arrays = {k: nudge(arrays[k], abs(arrays[k])).astype(arrays[k].dtype) for k in moved}
        for sign in (1, -1):
            near = [x + sign * by_arrays[k] if k in moved else x for k, x in enumerate(arrays)]
            for t, other in zip(times, sides[::-1], strict=True):
                found = slope(path.sol(t) + sign * by_state, t, *near)[component]
                if abs(found - other) < abs(sides[1] - sides[0]) / 4:
                    return True
    return False
