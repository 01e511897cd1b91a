"""The derivatives of a solved ODE by its parameters, its first state and its times.

States are real vectors here. A *change* is an array of zeros that has the derivatives of a value.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from autograd.core.tensor import Tensor, doubt, plain_value
from autograd.core.types import Array, NDArray
from autograd.overloads.scipy.solvers import implicit, jumps
from autograd.overloads.scipy.solvers.calls import Call
from autograd.overloads.scipy.solvers.closures import isolated
from autograd.overloads.scipy.solvers.collocation import DENSE, NODES, Collocation, Mesh, pattern_at
from autograd.overloads.scipy.solvers.mapping import Mapped
from autograd.overloads.scipy.solvers.replaying import Replay
from autograd.overloads.scipy.solvers.steps import advanced
from autograd.transforms.jvp import jvp

_FEWEST = 32  # The least number of intervals, since a solver takes long steps while at rest.
# A system that is not stiff, and whose Jacobian is larger than this, is quicker by explicit steps.
_MOST_STATES, _MOST_ENTRIES = 500, 2500


class Path(NamedTuple):
    """SciPy's solution."""

    steps: NDArray  # The first time, and those at which its steps end.
    stride: int  # One step of collocation is as good as this many of those.
    states: Callable[[NDArray], NDArray]  # It gives a row for each time, in the order of the steps.
    rtol: float
    is_stiff: bool
    is_dense: bool = False  # Whether the derivatives are needed between the given times too.


def _cuts(edges: NDArray, parts: NDArray) -> NDArray:
    """The points that cut each span between two `edges` into that number of equal `parts`."""
    counts = np.maximum(np.ceil(parts).astype(int), 1)
    k = np.arange(len(counts)).repeat(counts - 1)
    fractions = (np.arange(1, len(k) + 1) - k.searchsorted(k)) / counts[k]
    return edges[k] + (edges[k + 1] - edges[k]) * fractions


def _mesh(steps: NDArray, stride: int, stops: NDArray) -> Mesh:
    """Intervals that end at each of the `stops`, and span at most `stride` of the `steps`."""
    sign = np.sign(steps[-1] - steps[0])
    steps, numbers = sign * steps, np.arange(float(len(steps)))
    start, end = steps[0], steps[-1]
    stops = np.sort(np.concatenate([[start, end], (sign * stops).clip(start, end)]))
    # Time is counted in steps, and the span between two stops is divided evenly in that count.
    counts = np.interp(stops, steps, numbers)
    inner = np.interp(_cuts(counts, np.diff(counts) / stride), numbers, steps)
    edges = np.unique(np.concatenate([stops, inner]))
    more = _cuts(edges, np.diff(edges) * (_FEWEST / (end - start)))
    edges = sign * np.sort(np.concatenate([edges, more]))
    return Mesh(edges[:-1], np.diff(edges))


class Solution:
    """The solution of `field(t, y)` from `first` at the time `start`, wanted at the `stops`."""

    def __init__(
        self,
        call: Call,
        field: Callable[[Array, Array], Array],
        path: Path,
        start: Array,
        first: Array,
        stops: NDArray,
    ) -> None:
        self._name, self._closure, self._order = call.name, call.closure, call.closure.order
        self._field = Mapped(field, call.closure)
        start = start.reshape(1)
        change = implicit.change_of(self.moved(start, first[None], plain_value(start) - start)[0])
        self._first_moves = isinstance(change, Tensor)
        if path.steps[0] == path.steps[-1]:
            self._mesh, self._changes = None, change
            return
        self._probe, mesh = jumps.Probe(call.closure), _mesh(path.steps, path.stride, stops)
        tolerance = float(np.clip(10 * path.rtol, 1e-10, 1e-5)) / (30 if path.is_dense else 1)
        by_collocation = path.is_stiff or self._factors_are_cheap(mesh, plain_value(first))
        solved = self._by_collocation if by_collocation else self._by_replay
        self._mesh, self._states, self._changes = solved(path, mesh, tolerance, change)

    def _factors_are_cheap(self, mesh: Mesh, y: NDArray) -> bool:
        if not DENSE < len(y) <= _MOST_STATES:
            return len(y) <= DENSE
        with isolated():
            pattern = pattern_at(self._field, self._closure.plain, mesh.starts[0], y)
        return bool(pattern.nnz <= _MOST_ENTRIES)

    def _by_collocation(
        self, path: Path, mesh: Mesh, tolerance: float, first: Array
    ) -> tuple[Mesh, NDArray, Array]:
        with isolated():
            states = self._at_the_nodes(mesh, path.states(self._node_times(mesh)))
            rule = Collocation(self._field, self._probe, mesh, states, tolerance)
            weights = np.array([1.0, self._first_moves])

            def shifted(t: NDArray, shift: Array) -> Array:
                y, change = (
                    rule.mesh.interpolated(x, t, t) for x in (rule.states, rule.changes @ weights)
                )
                return y + shift * change

            jump = self._moving_jump(shifted, *rule.samples(weights))
        self._warn_of(jump)
        return rule.mesh, rule.states, rule.tracked(first, self._order)

    def _by_replay(
        self, path: Path, mesh: Mesh, tolerance: float, first: Array
    ) -> tuple[Mesh, NDArray, Array]:
        with isolated():
            times = self._node_times(mesh)
            states = path.states(times)
            stride = 1 if path.is_dense else len(NODES) - 1
            given = times[::stride], states[::stride], self._first_moves
            rule = Replay(self._field, self._probe, *given, tolerance)
            t, y, changes = rule.path
            sign = np.sign(mesh.lengths[0])

            def shifted(at: NDArray, shift: Array) -> Array:
                k = np.clip(np.searchsorted(sign * t, sign * at) - 1, 0, len(t) - 2)
                u = ((at - t[k]) / (t[k + 1] - t[k]))[:, None]
                before, after = (y[j] + shift * changes[j] for j in (k, k + 1))
                return before + u * (after - before)

            samples = self._probe.pushed(lambda values, y: self._field(values, t, y), (y, changes))
            jump = self._moving_jump(shifted, t, list(samples))
        self._warn_of(jump)
        # Without dense output only the ends of the intervals are read.
        found = rule.tracked(first)[np.arange(len(times)) // stride]
        return mesh, self._at_the_nodes(mesh, states), self._at_the_nodes(mesh, found)

    @staticmethod
    def _node_times(mesh: Mesh) -> NDArray:
        inner = mesh.starts[:, None] + mesh.lengths[:, None] * NODES[:-1]
        return np.append(inner, mesh.starts[-1] + mesh.lengths[-1])

    @staticmethod
    def _at_the_nodes(mesh: Mesh, rows: Array) -> Array:
        """`rows`, which are at the `_node_times`, by interval. Neighbours share their ends."""
        count = len(NODES)
        return rows[np.arange(len(mesh.starts))[:, None] * (count - 1) + np.arange(count)]

    def _moving_jump(self, states: jumps.Rate, t: NDArray, samples: list[NDArray]) -> float | None:
        def rate(t: NDArray, shift: Array) -> Array:
            return self._field(self._probe.moved(shift), t, states(t, shift))

        return jumps.moving_jump(rate, t, samples, self._probe.nudge, self._order)

    def _warn_of(self, jump: float | None) -> None:
        if jump is not None:
            doubt(
                f"{self._name}'s function, or its slope, jumps at t = {jump:.6g}, at a time that "
                "depends on the state or on what is being differentiated, and the derivative "
                "misses the shift of that time. Solve up to the switch and from it in two calls, "
                "with a terminal event or with its time as a bound. Or smooth it, as with tanh."
            )

    def moved(self, t: Array, y: Array, step: Array) -> Array:
        """The states `y` at the times `t`, carried on by each `step`, which is a change."""
        return advanced(lambda t, y: self._field(None, t, y), t, y, step, self._order)

    def at(self, t: Array, y: NDArray) -> Array:
        """SciPy's states `y` at the times `t`, which are among the stops, with derivatives."""
        plain = plain_value(t)
        if self._mesh is None:
            return self.moved(plain, y + self._changes, t - plain)
        sign = np.sign(self._mesh.lengths[0])
        k = np.searchsorted(sign * self._mesh.starts, sign * plain)
        changes = self._changes[(k - 1).clip(0), np.where(k > 0, -1, 0)]
        return self.moved(plain, y + changes, t - plain)

    def between(self, t: Array) -> Array:
        """The states at any times, to within the error of their interpolation."""
        if self._mesh is None:
            return np.broadcast_to(self._changes, (len(t), len(self._changes)))
        return self._mesh.interpolated(self._states + self._changes, t, plain_value(t))

    def event(
        self, condition: Callable[[Array, Array], Array], t: NDArray, y: NDArray
    ) -> tuple[Array, Array]:
        """The times `t` at which `condition` is zero, and the states there, with derivatives."""
        mapped, plain = Mapped(condition, self._closure), self._closure.plain
        with isolated():
            pairs = (t, np.ones_like(t)), (y, self._field(plain, t, y))
            slopes = jvp(lambda t, y: mapped(plain, t, y), *zip(*pairs, strict=True))[1][:, 0]
        if not np.all(np.isfinite(slopes) & (slopes != 0)):
            raise implicit.NoDerivative(
                "an event's function has no slope where it is zero: make it cross zero smoothly"
            )
        fixed, step = self.at(t, y), np.zeros(len(t))
        for _ in range(self._order):
            values = mapped(None, t + step, self.moved(t, fixed, step))[:, 0]
            step = step - implicit.change_of(values) / slopes
        return t + step, self.moved(t, fixed, step)
