"""The derivatives of `odeint`, as custom rules.

Tangents solve the sensitivity equations. Gradients solve the adjoint equation along an interpolant
of the forward solution: solving for the state backwards as well would be unstable for any system
that decays. The adjoint's own derivatives come from the tangents.

The inputs of a solve are `(y0, t, *arrays)`, where `arrays` are the extra arguments of the
right-hand side. Here `positions` always count those inputs, and `moved` counts only the `arrays`.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import scipy.integrate

from autograd.core.callback import call
from autograd.core.errors import ConversionError
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor, to_plain
from autograd.core.types import Array, NDArray
from autograd.engine.custom_rules import CustomRule
from autograd.kernels import backend
from autograd.ops.families import zeros
from autograd.ops.shape import cast, stop_gradient
from autograd.overloads.scipy.jumps import Path, Slope, warn_of_moving_jumps
from autograd.transforms.grad import vjp
from autograd.transforms.jvp import jvp

T = TypeVar("T")
# `field(y, t, *arrays)` gives dy/dt. Unlike a `Slope`, it takes and gives Tensors too.
Field: TypeAlias = Callable[..., Array]

_SUCCESSES = ("Integration successful.", "Nothing was done; the integration time was 0.")
# The limit on steps between two times, for a tangent. Its equation is harder than the solution's.
_MOST_STEPS = 100_000
_TOLERANCE = 1.49012e-8  # This is odeint's default for rtol and atol.


def _replaced(items: Sequence[T], positions: Sequence[int], new: Sequence[T]) -> list[T]:
    """A copy of `items`, with `new` at `positions`."""
    given = dict(zip(positions, new, strict=True))
    return [given.get(k, x) for k, x in enumerate(items)]


def _spread(count: int, positions: Sequence[int], new: Sequence[Array]) -> list[Array | None]:
    """A list of `count` entries, with `new` at `positions` and None elsewhere."""
    given = dict(zip(positions, new, strict=True))
    return [given.get(k) for k in range(count)]


class Solution(CustomRule):
    """One call of `odeint`. `options` are its keyword arguments for SciPy."""

    name = "odeint"

    def __init__(self, field: Field, options: dict[str, Any], inputs: Sequence[Array]) -> None:
        self.field, self.options = field, options
        self.report: dict[str, object] = {}  # SciPy's `infodict`.
        # The positions of the inputs that may have tangents.
        self.moving = [k for k, x in enumerate(inputs) if isinstance(x, Tensor) and is_inexact(x)]
        self.failure: object = None  # SciPy's message, if it did not finish.
        self.has_warned = False
        self.searched: list[NDArray] = []  # The inputs at which a tangent last looked for jumps.
        given = {name: options.get(name) for name in ("rtol", "atol")}
        self.tolerances = {name: _TOLERANCE if x is None else x for name, x in given.items()}
        # The derivatives' solves are tighter, as the errors of two solves and an interpolant add.
        self.rtol = max(np.min(self.tolerances["rtol"]) / 100, 1e-13)
        self.atol = np.divide(self.tolerances["atol"], 100)

    def tangent(
        self, inputs: Sequence[Array], out: Sequence[Array], tangents: Sequence[Array]
    ) -> list[Array]:
        return [self.push(inputs, {k: tangents[k] for k in self.moving})]

    def slope(self, y: NDArray, t: float, *arrays: NDArray) -> NDArray:
        """The right-hand side as the solver calls it, with a plain array as its result."""
        found = self.field(y, t, *arrays)
        try:
            return to_plain(found, "odeint")
        except ConversionError:
            raise ConversionError(
                "odeint's function reads a requested weight or a tracked value by closure, so the "
                "solver cannot see it: pass it in args"
            ) from None

    def run(self, *inputs: NDArray) -> tuple[NDArray, ...]:
        y0, t, *arrays = inputs
        y = self.integrate(y0, t, tuple(map(backend.read_only, arrays)))
        self.arrays = [backend.read_only(backend.copy(x)) for x in arrays]
        self.points = [(y[k].copy(), t[k]) for k in {0, len(t) // 2, len(t) - 1}]
        self.slopes = self._probe()
        return (y,)

    def integrate(self, y0: NDArray, t: NDArray, arrays: tuple[NDArray, ...]) -> NDArray:
        """The state at each time of `t`. A failure is recorded, and raises only in a derivative."""
        options = {**self.options, "full_output": True}
        y, self.report = scipy.integrate.odeint(self.slope, y0, t, arrays, **options)
        if self.report["message"] not in _SUCCESSES:
            self.failure = self.report["message"]
        return y

    def check_finished(self) -> None:
        if self.failure is not None:
            raise RuntimeError(
                f"odeint did not finish ({self.failure}), so its result has no derivative: raise "
                "mxstep, add times in between, or check that the solution exists there"
            )

    def solve(
        self,
        rate: Callable[[float, NDArray], NDArray],
        start: NDArray,
        span: Sequence[float] | NDArray,
        **options: object,
    ) -> Path:
        """Solve with `solve_ivp` at the derivatives' tolerance, and raise if that fails."""
        found = scipy.integrate.solve_ivp(rate, span, start, "LSODA", rtol=self.rtol, **options)
        if not found.success:
            raise RuntimeError(
                f"the derivative of odeint failed between t = {span[0]} and {span[1]} "
                f"({found.message}): check that the solution exists there, or loosen rtol and atol"
            )
        return found

    def paths(
        self, y: NDArray, t: NDArray, arrays: Sequence[NDArray], moved: Sequence[int]
    ) -> list[Path]:
        """Solve again between the two times `t`, whose states are `y`, and check for jumps.

        It returns an interpolant for each span between critical times.
        """
        options, paths, start = self.options, [], y[0]
        critical = np.ravel([] if options.get("tcrit") is None else options["tcrit"])
        stops = np.unique([*t, *critical[(critical > t.min()) & (critical < t.max())]])
        settings = {"atol": self.atol, "max_step": options.get("hmax") or np.inf}

        def slope(time: float, y: NDArray) -> NDArray:
            return self.slope(y, time, *arrays)

        for span in itertools.pairwise(stops if t[0] < t[1] else stops[::-1]):
            paths.append(self.solve(slope, start, span, dense_output=True, **settings))
            start = paths[-1].y[:, -1]
        size = functools.reduce(np.maximum, [abs(path.y).max(axis=1) for path in paths], abs(y[1]))
        if not np.all(abs(start - y[1]) <= max(1e-2, 1e4 * self.rtol) * size + 1e6 * self.atol):
            raise RuntimeError(
                f"solving again from t = {t[0]} to {t[1]} does not give odeint's result, so its "
                "derivative would be wrong: tighten rtol and atol, add more times, or set hmax"
            )
        tolerance = 100 * (self.atol + self.rtol * size)  # This undoes the tightening.
        for path in paths:
            if not self.has_warned:
                self.has_warned = warn_of_moving_jumps(self.slope, path, arrays, moved, tolerance)
        return paths

    def _probe(self) -> NDArray:
        """The right-hand side at a few points of the solution, by which a change to it is seen."""
        return np.array([np.array(self.slope(y.copy(), t, *self.arrays)) for y, t in self.points])

    def check_unchanged(self) -> None:
        """Raise if the user's function has changed, because the backward pass calls it again."""
        if not np.allclose(self._probe(), self.slopes, rtol=1e-10, atol=0, equal_nan=True):
            raise RuntimeError(
                "odeint's function gives other results in the backward pass than it gave before: "
                "pass what changes, such as a loop variable, in args"
            )

    def backward(
        self,
        inputs: Sequence[Array],
        out: Sequence[Array],
        douts: Sequence[Array],
        wanted: Sequence[bool],
    ) -> list[Array | None]:
        positions = [k for k, flag in enumerate(wanted) if flag]
        found = call.outputs(_Adjoint(self, positions), *inputs, stop_gradient(out[0]), douts[0])
        return _spread(len(inputs), positions, found)

    def push(self, inputs: Sequence[Array], tangents: Mapping[int, Array]) -> Array:
        """The solution's tangent, from the tangents of some inputs, by their positions."""
        positions = list(tangents)
        self.check_finished()
        (y0, t, *arrays), n = inputs, len(inputs[0])
        # Tangents are scaled to 1, since a small one would be lost in the absolute tolerance.
        sizes = [np.max(abs(tangents[k]), initial=0) for k in positions]
        size = stop_gradient(functools.reduce(np.maximum, sizes))
        size = np.where(size > 0, size, 1)
        start = tangents[0] / size if 0 in positions else zeros((n,), np.float64, y0)
        if 1 in positions:
            start = start - self.field(y0, t[0], *arrays) * (tangents[1][0] / size)
        moved = [k - 2 for k in positions if k > 1]

        def field(state: Array, time: float, *both: Array) -> Array:
            at, directions = both[: len(arrays)], both[len(arrays) :]

            def rate(y: Array, *new: Array) -> Array:
                return self.field(y, time, *_replaced(at, moved, new))

            point = [state[:n], *[at[k] for k in moved]]
            return np.concatenate(jvp(rate, point, (state[n:], *directions)))

        kept = ("tcrit", "h0", "hmax", "hmin", "mxstep", "mxordn", "mxords")
        options = {name: value for name, value in self.options.items() if name in kept}
        options |= {name: np.resize(value, 2 * n) for name, value in self.tolerances.items()}
        directions = [cast(tangents[k + 2] / size, arrays[k].dtype) for k in moved]
        joint = (np.concatenate([y0, start]), t, *arrays, *directions)
        (states,) = call.outputs(_Sensitivity(field, options, joint, self, moved), *joint)
        pushed = states[:, n:] * size
        if 1 in positions:
            rates = [self.field(states[k, :n], t[k], *arrays) for k in range(len(t))]
            pushed = pushed + np.stack(rates) * tangents[1][:, None]
        return pushed


class _Sensitivity(Solution):
    """The state of `base` and its tangent, solved together as one state of twice the length.

    Its `arrays` are those of `base`, followed by a direction for each of them that is `moved`.

    A solver adapts its steps to what it has seen. A tangent that is zero for a while, such as that
    by one knot of a piecewise control, gives it no reason for short steps, and it could step over
    the knot. Two things prevent that. No step is longer than half the distance between two of the
    requested times. And an extra state, which is thrown away, integrates the effect of all knots.
    """

    def __init__(
        self,
        field: Field,
        options: dict[str, Any],
        inputs: Sequence[Array],
        base: Solution,
        moved: list[int],
    ) -> None:
        super().__init__(field, options, inputs)
        self.base, self.moved = base, moved

    def integrate(self, y0: NDArray, t: NDArray, arrays: tuple[NDArray, ...]) -> NDArray:
        slope, start = self._with_extra_state(y0, arrays)
        states = np.tile(start, (len(t), 1))
        options = {**self.options, "full_output": True}
        options |= {name: np.resize(x, len(start)) for name, x in self.tolerances.items()}
        options["mxstep"] = max(options.get("mxstep", 0), _MOST_STEPS)
        critical = np.ravel([] if options.get("tcrit") is None else options["tcrit"])
        for part, spacing in _evenly_spaced_runs(t):
            options["hmax"] = min(self.options.get("hmax") or np.inf, spacing / 2)
            ahead = critical[(critical - t[part.start]) * (t[-1] - t[0]) > 0]
            options["tcrit"] = ahead if ahead.size else None
            found = scipy.integrate.odeint(slope, states[part.start], t[part], arrays, **options)
            states[part] = found[0]
            self.failure = None if found[1]["message"] in _SUCCESSES else found[1]["message"]
            self.check_finished()
        self._look_for_jumps(states[:, : len(y0) // 2], t, arrays[: len(arrays) - len(self.moved)])
        return states[:, : len(y0)]

    def _with_extra_state(self, y0: NDArray, arrays: tuple[NDArray, ...]) -> tuple[Slope, NDArray]:
        """The right-hand side and the start, with the extra state if a direction has zeros."""
        n, count = len(y0) // 2, len(arrays) - len(self.moved)
        if not any(d.size > 2 and not d.all() for d in arrays[count:]):
            return self.slope, y0
        rng = np.random.default_rng(0)
        everywhere = [np.asarray(rng.uniform(-1, 1, d.shape), d.dtype) for d in arrays[count:]]
        weights = rng.uniform(0.5, 1, n)

        def slope(state: NDArray, time: float, *arrays: NDArray) -> NDArray:
            at_rest = np.concatenate([state[:n], np.zeros(n)])
            effect = self.slope(at_rest, time, *arrays[:count], *everywhere)[n:] @ weights
            return np.append(self.slope(state[:-1], time, *arrays), np.nan_to_num(effect))

        return slope, np.append(y0, 0.0)

    def _look_for_jumps(self, y: NDArray, t: NDArray, arrays: tuple[NDArray, ...]) -> None:
        """Warn of moving jumps. Of a Jacobian's many tangents, only the first needs to look."""
        base, point = self.base, [y[0], t, *arrays]
        if base.searched and all(map(np.array_equal, base.searched, point)):
            return
        base.searched = list(map(backend.copy, point))
        for k in range(1, len(t)):
            if t[k] != t[k - 1]:
                base.paths(y[k - 1 : k + 1], t[k - 1 : k + 1], arrays, self.moved)


def _evenly_spaced_runs(t: NDArray) -> Iterator[tuple[slice, float]]:
    """Split `t` into parts whose spacings differ by a factor of 2 at most.

    Each part starts at the last time of the one before, and comes with its smallest spacing.
    """
    start, least, most = 0, np.inf, 0.0
    for k, distance in enumerate(abs(np.diff(t))):
        if distance and max(most, distance) > 2 * min(least, distance):
            yield slice(start, k + 1), least
            start, least, most = k, np.inf, 0.0
        least, most = min(least, distance or np.inf), max(most, distance)
    if most:
        yield slice(start, len(t)), least


class _Adjoint(CustomRule):
    """The gradient of a solve, as an op of its own so that it can be differentiated again.

    It takes the solve's inputs, its result `y`, and the cotangent `g` of that result. It gives the
    gradients of the inputs at `positions`.
    """

    name = "the gradient of odeint"

    def __init__(self, solution: Solution, positions: list[int]) -> None:
        self.solution, self.positions = solution, positions
        self.moved = [k - 2 for k in positions if k > 1]

    def _solve_backwards(self, state: NDArray, path: Path, arrays: Sequence[NDArray]) -> NDArray:
        """Carry `state` from the end of `path` to its start.

        It holds the adjoint of y, followed by the gradients so far of the moved arrays.
        """

        def rate(time: float, state: NDArray) -> NDArray:
            def field(y: Array, *new: Array) -> Array:
                return self.solution.field(y, time, *_replaced(arrays, self.moved, new))

            y = path.sol(time)
            pulled = vjp(field, y, *[arrays[k] for k in self.moved])[1](-state[: len(y)])
            return np.concatenate([np.ravel(to_plain(d, "odeint")) for d in pulled])

        # No step is longer than the path's, so that none skips a feature that the path resolved.
        atol = np.min(self.solution.atol) or self.solution.rtol
        settings = {"atol": atol, "max_step": abs(np.diff(path.t)).max()}
        return self.solution.solve(rate, state, path.t[[-1, 0]], **settings).y[:, -1].copy()

    def run(self, *inputs: NDArray) -> tuple[NDArray, ...]:
        y0, t, *arrays, y, g = map(backend.read_only, inputs)
        self.solution.check_finished()
        self.solution.check_unchanged()
        n, size = len(y0), abs(g).max(initial=0) or 1.0
        if not np.isfinite(size):
            return tuple(np.full_like(inputs[k], np.nan) for k in self.positions)
        ends = np.cumsum([n, *[arrays[k].size for k in self.moved]])
        state, to_t = np.zeros(ends[-1]), np.zeros(len(t))
        for k in range(len(t) - 1, 0, -1):
            state[:n] += g[k] / size
            if t[k] != t[k - 1] and state[:n].any():
                step = slice(k - 1, k + 1)
                for path in reversed(self.solution.paths(y[step], t[step], arrays, self.moved)):
                    state = self._solve_backwards(state, path, arrays)
        to_y0, *others = np.split(state * size, ends[:-1])
        if 1 in self.positions:
            for k, seed in enumerate([-to_y0, *g[1:]]):
                to_t[k] = seed @ self.solution.slope(y[k].copy(), t[k], *arrays)
        found = dict(
            zip([0, 1, *[k + 2 for k in self.moved]], [to_y0 + g[0], to_t, *others], strict=True)
        )
        return tuple(
            cast(found[k].reshape(inputs[k].shape), inputs[k].dtype) for k in self.positions
        )

    def backward(
        self,
        inputs: Sequence[Array],
        out: Sequence[Array],
        douts: Sequence[Array],
        wanted: Sequence[bool],
    ) -> list[Array | None]:
        """Differentiate `g` times the tangent along `douts`, which is `douts` times the output."""
        self.solution.check_unchanged()
        positions = [k for k, flag in enumerate(wanted) if flag]
        tangents = dict(zip(self.positions, douts, strict=True))

        def paired(*new: Array) -> Array:
            *at, _, g = _replaced(inputs, positions, new)
            return np.sum(g * self.solution.push(at, tangents))

        found = vjp(paired, *[inputs[k] for k in positions])[1](1.0)
        return _spread(len(inputs), positions, found)
