"""The derivatives of an ODE's solution, from Radau collocation along SciPy's own path.

On each interval of a mesh, the changes `d` of the state at five stages satisfy

    d = the change at the interval's start + length * MATRIX @ (the changes of the rates)

That is the equation of Note [Solvers]. All its rates come from one batched call of the user's
function, and its Jacobian is block bidiagonal. The method has order 9, and suits stiff systems.

A solver adapts its steps to the state alone, which may be at rest while its derivative is not. So
the mesh is refined until it suits the derivatives along two random directions: one for the
parameters, and one for the first state.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse.linalg

from autograd.core.types import Array, NDArray
from autograd.overloads.scipy.solvers import implicit, jumps
from autograd.overloads.scipy.solvers.implicit import NoDerivative
from autograd.overloads.scipy.solvers.mapping import Mapped
from autograd.overloads.scipy.solvers.steps import radau, subdivided
from autograd.transforms import sparsity
from autograd.transforms.grad import vjp

STAGES = 5
DENSE = 24  # With more states than this, the Jacobians are sparse.
_MATRIX = radau(STAGES)[1]
NODES = np.append(0, radau(STAGES)[0])  # The start of an interval, and then its stages.
_TO_POWERS = np.linalg.inv(np.vander(NODES, increasing=True))
_TO_SERIES = np.linalg.inv(np.polynomial.legendre.legvander(2 * NODES - 1, STAGES))[-4:]
_MOST_ROUNDS, _MOST_NUMBERS = 40, 2**27
_UNRESOLVED = (
    "the equation for its derivative cannot be resolved: look for a singularity of the function's "
    "slope, or solve over a shorter time"
)


class Mesh(NamedTuple):
    starts: NDArray
    lengths: NDArray  # They are negative if time runs backward.

    def times(self) -> NDArray:
        """The times of each interval's nodes. Its ends lie just inside, on its side of a jump."""
        found = self.starts[:, None] + self.lengths[:, None] * NODES
        size, furthest = abs(self.lengths), np.maximum(abs(found[:, 0]), abs(found[:, -1]))
        margin = np.minimum(np.maximum(8 * np.spacing(furthest), 1e-11 * size), size / 100)
        margin = np.copysign(margin, self.lengths)
        found[:, 0] += margin
        found[:, -1] -= margin
        return found

    def interpolated(self, values: Array, t: Array, plain: NDArray) -> Array:
        """The polynomials through `values` at the times `t`, whose plain values are given too."""
        sign = np.sign(self.lengths[0])
        k = np.clip(np.searchsorted(sign * self.starts, sign * plain) - 1, 0, None)
        u = (t - self.starts[k]) / self.lengths[k]
        weights = u[:, None, None] ** np.arange(len(NODES)) @ _TO_POWERS
        return (weights @ values[k])[:, 0]


class _Intervals(NamedTuple):
    """What is known of each interval. The second axis of the first three counts its nodes."""

    states: NDArray
    rates: NDArray
    forcing: NDArray  # The derivative of the rates along the direction of the parameters.
    jacobians: NDArray
    factors: NDArray  # The inverse or the LU factors of the matrix of its stages.
    starts: NDArray
    lengths: NDArray


class _Dense:
    """The Jacobian of the equation, from the inverse of each interval's own block."""

    def __init__(self, inverses: NDArray) -> None:
        count, n = len(inverses), inverses.shape[1] // STAGES
        self._inverses, self._n = inverses, n
        # This takes the change at an interval's start to its stages.
        self._spread = inverses @ np.tile(np.eye(n), (STAGES, 1))
        # The changes at the intervals' ends solve a triangular system, which is stored as a band.
        band, (i, j) = np.zeros((count, n, 2 * n)), np.indices((n, n))
        band[:-1, j, n + i - j] = -self._spread[1:, -n:]
        self._band = band.reshape(count * n, -1).T

    def carried(self, changes: NDArray) -> NDArray:
        """The change at each interval's end, for each column of `changes` at its start."""
        return self._spread[:, -self._n :] @ changes

    def _ends(self, rows: NDArray, how: str) -> NDArray:
        flat = rows.reshape(-1, rows.shape[-1])
        return scipy.linalg.lapack.dtbtrs(self._band, flat, "L", how, "U")[0].reshape(rows.shape)

    def solve(self, rows: NDArray, transposed: bool) -> NDArray:
        x, n = rows.T.reshape(len(self._inverses), -1, len(rows)), self._n
        if transposed:
            ends = np.zeros((len(x), n, len(rows)))
            ends[:-1] = self._spread[1:].swapaxes(1, 2) @ x[1:]
            x = x.copy()
            x[:, -n:] += self._ends(ends, "T")
            x = self._inverses.swapaxes(1, 2) @ x
        else:
            x = self._inverses @ x
            x[1:] += self._spread[1:] @ self._ends(x[:, -n:], "N")[:-1]
        return x.reshape(-1, len(rows)).T


class _Sparse:
    """The same, from the LU factors of each interval's own block."""

    def __init__(self, factors: NDArray) -> None:
        self._factors = factors

    def carried(self, changes: NDArray) -> NDArray:
        pairs = zip(self._factors, changes, strict=True)
        return np.stack([lu.solve(np.tile(x, (STAGES, 1)))[-len(x) :] for lu, x in pairs])

    def solve(self, rows: NDArray, transposed: bool) -> NDArray:
        x = rows.T.reshape(len(self._factors), STAGES, -1, len(rows)).copy()
        passed = np.zeros(x.shape[2:])
        for lu, part in list(zip(self._factors, x, strict=True))[:: -1 if transposed else 1]:
            part[-1 if transposed else slice(None)] += passed
            flat = part.reshape(-1, len(rows))
            flat[:] = lu.solve(flat, "T" if transposed else "N")
            passed = part.sum(0) if transposed else part[-1]
        return x.reshape(-1, len(rows)).T


def pattern_at(field: Mapped, values: Sequence[NDArray], t: float, y: NDArray) -> Any:
    return sparsity.detected(lambda y: field(values, np.array([t]), y[None])[0], y)


def _sparse_blocks(pattern: Any, entries: NDArray, lengths: NDArray) -> tuple[NDArray, NDArray]:
    """For each interval, its nodes' Jacobians as one matrix, and the factors of its stages."""
    n, (rows, columns) = pattern.shape[0], pattern.tocoo().coords
    stacked = scipy.sparse.block_diag([pattern] * len(NODES), "csr")
    i, j = np.indices((STAGES, STAGES))[..., None] * n
    diagonal = np.arange(STAGES * n)
    places = np.append(i + rows, diagonal), np.append(j + columns, diagonal)
    jacobians, factors = np.empty((2, len(lengths)), object)
    for k, length in enumerate(lengths):
        parts = entries[k].ravel(), stacked.indices, stacked.indptr
        jacobians[k] = scipy.sparse.csr_array(parts, stacked.shape)
        values = np.append(-length * _MATRIX[..., None] * entries[k, 1:], np.ones(STAGES * n))
        if not np.isfinite(values).all():
            raise NoDerivative(_UNRESOLVED)
        factors[k] = scipy.sparse.linalg.splu(scipy.sparse.csc_array((values, places)))
    return jacobians, factors


class Collocation:
    """A refined mesh, and the equation on it. `states` are SciPy's at the nodes of `mesh`."""

    def __init__(
        self, field: Mapped, probe: jumps.Probe, mesh: Mesh, states: NDArray, tolerance: float
    ) -> None:
        self._field, self._probe, n = field, probe, states.shape[-1]
        self._pattern: Any = scipy.sparse.csr_array((n, n), dtype=bool) if n > DENSE else None
        self._first = jumps.random_like(abs(states).max((0, 1)), np.random.default_rng(1))
        known = self._sampled(mesh, states)
        span = max(abs(mesh.lengths.sum()), abs(mesh.starts).max() / 100)
        for _ in range(_MOST_ROUNDS):
            self._known, self.mesh = known, Mesh(known.starts, known.lengths)
            self._system = (_Sparse if known.factors.ndim == 1 else _Dense)(known.factors)
            errors = self._errors()
            if errors.sum() < 10 * tolerance:  # Errors add up, so a few may exceed the tolerance.
                break
            is_poor = (errors > tolerance) & (abs(known.lengths) > 1e-11 * span)
            cost = known.factors[0].nnz if known.factors.ndim == 1 else known.factors[0].size
            if not is_poor.any() or (len(errors) + 3 * is_poor.sum()) * cost > _MOST_NUMBERS:
                break
            parts = 2 if errors[is_poor].max() < 100 * tolerance else 4
            new = Mesh(*subdivided(known.starts[is_poor], known.lengths[is_poor], parts))
            t = new.times().ravel()
            more = mesh.interpolated(states, t, t).reshape(len(new.starts), len(NODES), -1)
            pairs = zip(known, self._sampled(new, more), strict=True)
            known = _Intervals(*[np.concatenate([x[~is_poor], y]) for x, y in pairs])
            order = np.argsort(known.starts * np.sign(known.lengths), kind="stable")
            known = _Intervals(*[x[order] for x in known])
        if not errors.max() < max(100 * tolerance, 1e-5):
            raise NoDerivative(_UNRESOLVED)
        self.states = self._known.states

    def _sampled(self, mesh: Mesh, states: NDArray) -> _Intervals:
        t, n, plain = mesh.times().ravel(), states.shape[-1], self._probe.plain
        y = states.reshape(-1, n)
        rates, forcing = self._probe.pushed(lambda values: self._field(values, t, y))
        pull = vjp(lambda y: self._field(plain, t, y), y)[1]
        if n <= DENSE:
            rows = [pull(np.broadcast_to(unit, y.shape))[0] for unit in np.eye(n)]
            jacobians, size = np.stack(rows, 1).reshape(*states.shape, n), STAGES * n
            side_by_side = jacobians[:, 1:].swapaxes(1, 2).reshape(-1, n, size)
            scaled = mesh.lengths[:, None, None] * side_by_side
            blocks = _MATRIX.repeat(n, 1)[:, None] * scaled[:, None]
            factors = np.linalg.inv(np.eye(size) - blocks.reshape(-1, size, size))
        else:
            entries = self._entries(pull, t, y).reshape(*states.shape[:2], -1)
            jacobians, factors = _sparse_blocks(self._pattern, entries, mesh.lengths)
        arrays = states, rates.reshape(states.shape), forcing.reshape(states.shape)
        return _Intervals(*arrays, jacobians, factors, *mesh)

    def _entries(self, pull: Callable[[NDArray], Any], t: NDArray, y: NDArray) -> NDArray:
        """The entries of the Jacobian at each point. The pattern grows until it serves them all."""
        probe = np.random.default_rng(0).uniform(0.5, 1, y.shape[1])
        (expected,), k = pull(np.broadcast_to(probe, y.shape)), 0
        pattern = self._pattern + pattern_at(self._field, self._probe.plain, t[k], y[k])
        while True:
            self._pattern, (rows, columns) = pattern, pattern.tocoo().coords
            colours = sparsity.colours_of(pattern.T.tocsr())
            entries = np.empty((len(t), len(rows)))
            for colour in range(colours.max() + 1):
                (product,) = pull(np.broadcast_to(1.0 * (colours == colour), y.shape))
                entries[:, colours[rows] == colour] = product[:, columns[colours[rows] == colour]]
            places, shape = (columns, np.arange(len(rows))), (len(probe), len(rows))
            summing = scipy.sparse.csr_array((probe[rows], places), shape)
            gaps = abs(summing @ entries.T - expected.T) - 1e-10 * (summing @ abs(entries.T))
            if gaps.max() > 0:
                k = gaps.max(0).argmax()
                pattern = pattern + pattern_at(self._field, self._probe.plain, t[k], y[k])
            if pattern.nnz == self._pattern.nnz:
                return entries

    def _errors(self) -> NDArray:
        """Solve for the two directions, and give the relative error that each interval adds."""
        known = self._known
        count, _, n = known.states.shape
        given = np.zeros((2, count, STAGES, n))
        given[0] = known.lengths[:, None, None] * (_MATRIX @ known.forcing[:, 1:])
        given[1, 0] = self._first
        found = self._system.solve(given.reshape(2, -1), False).reshape(given.shape)
        first = np.stack([0 * self._first, self._first])[:, None]
        starts = np.concatenate([first, found[:, :-1, -1]], 1)
        # From here on, the last axis has the two directions.
        self.changes = changes = np.moveaxis(np.concatenate([starts[:, :, None], found], 2), 0, -1)
        if known.factors.ndim == 1:
            pairs = zip(known.jacobians, changes.reshape(count, -1, 2), strict=True)
            slopes = np.stack([matrix @ x for matrix, x in pairs]).reshape(changes.shape)
        else:
            slopes = known.jacobians @ changes
        slopes[..., 0] += known.forcing
        self.slopes = slopes
        # The last terms of the slope's series bound the error. It is far less if they fall fast.
        series = _TO_SERIES @ slopes.swapaxes(0, 1).reshape(len(NODES), -1)
        series = np.where(np.isfinite(series), series, 0).reshape(-1, count, n, 2)
        tiny, (middle, tail) = np.finfo(float).tiny, abs(series).reshape(2, 2, count, n, 2).sum(1)
        steps = known.lengths[:, None, None] * np.concatenate(series[2:], -1)
        errors = abs(self._system.carried(steps))
        errors = errors[..., :2] + errors[..., 2:]
        errors *= np.minimum(3 * tail / (middle + tiny), 1) ** 2 / 10
        sizes = abs(changes.swapaxes(0, 1).copy()).max(0)
        largest, units = sizes.max(0), abs(self._first)[:, None]
        floor = 1e-2 * largest + 1e-7 * units * (largest / units).max(0) + tiny
        return (errors / (sizes + floor)).max((1, 2))

    def samples(self, weights: NDArray) -> tuple[NDArray, list[NDArray]]:
        """The times of all stages, and there the rates and their slopes along these directions."""
        both = self._known.rates[:, 1:], self.slopes[:, 1:] @ weights
        return self.mesh.times()[:, 1:].ravel(), [x.reshape(-1, x.shape[-1]) for x in both]

    def tracked(self, first: Array, order: int) -> Array:
        """The changes of the states at all nodes, which are zeros with derivatives.

        `first` is the change of the first state.
        """
        t, y = self.mesh.times()[:, 1:].ravel(), self.states[:, 1:]
        lengths, changes = self.mesh.lengths[:, None, None], np.zeros(y.shape)

        def at_the_starts() -> Array:
            return np.concatenate([first[None], changes[:-1, -1]])[:, None]

        for _ in range(order):
            rates = self._field(None, t, (y + changes).reshape(len(t), -1)).reshape(y.shape)
            rest = at_the_starts() + lengths * (_MATRIX @ implicit.change_of(rates)) - changes
            changes = changes + implicit.solve(rest.ravel(), self._system, False).reshape(y.shape)
        return np.concatenate([at_the_starts(), changes], 1)
