"""`scipy.integrate`, with an `odeint` that has derivatives of every order in both modes.

Tangents solve the sensitivity equations. Gradients solve the adjoint equation along an interpolant
of the forward solution: solving for the state backwards as well would be unstable for any system
that decays. The adjoint's own derivatives come from the tangents.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import scipy.integrate

from autograd.core.callback import Packed, call
from autograd.core.errors import ConversionError
from autograd.core.operands import as_array
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor, to_plain
from autograd.core.types import Array
from autograd.engine.custom_rules import CustomRule
from autograd.kernels import backend
from autograd.ops.families import zeros
from autograd.ops.shape import cast, stop_gradient
from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.jumps import warn_of_moving_jumps
from autograd.transforms.grad import vjp
from autograd.transforms.jvp import jvp

__all__ = ["odeint"]

__getattr__ = rest_of(scipy.integrate)

Field = Callable[..., Array]  # (y, t, *arrays) -> dy/dt
_SIGNATURE = inspect.signature(scipy.integrate.odeint)
_SUCCESSES = ("Integration successful.", "Nothing was done; the integration time was 0.")
_MOST_STEPS = 100_000  # between two times of a tangent's solve, which is harder than the solution's
_TOLERANCE = 1.49012e-8  # odeint's default


def _replaced(arrays: Sequence[Array], places: Sequence[int], new: Sequence[Array]) -> list[Array]:
    given = dict(zip(places, new, strict=True))
    return [given.get(k, x) for k, x in enumerate(arrays)]


class _Solution(CustomRule):
    """Its inputs are `(y0, t, *arrays)`, of which those at `moving` may have tangents."""

    name = "odeint"

    def __init__(self, field: Field, options: dict[str, Any], inputs: Sequence[Array]) -> None:
        self.field, self.options = field, options
        self.report: Any = None
        self.moving = [k for k, x in enumerate(inputs) if isinstance(x, Tensor) and is_inexact(x)]
        self.failure: str | None = None
        self.has_warned = False
        self.searched: list[Any] = []  # the inputs for which a tangent last looked for jumps
        given = {name: options.get(name) for name in ("rtol", "atol")}
        self.tolerances = {name: _TOLERANCE if x is None else x for name, x in given.items()}
        # Those of the derivatives' own solves. The errors of two solves and an interpolant add up.
        self.rtol = max(np.min(self.tolerances["rtol"]) / 100, 1e-13)
        self.atol = np.divide(self.tolerances["atol"], 100)

    def tangent(self, inputs: Any, out: Any, tangents: Any) -> list[Array]:
        return [self.push(inputs, tangents, self.moving)]

    def slope(self, y: Any, t: float, *arrays: Any) -> Any:
        found = self.field(y, t, *arrays)
        try:
            return to_plain(found, "odeint")
        except ConversionError:
            raise ConversionError(
                "odeint's function reads a requested weight or a tracked value by closure, so the "
                "solver cannot see it: pass it in args"
            ) from None

    def run(self, *inputs: Any) -> tuple[Any, ...]:
        y0, t, *arrays = inputs
        y = self.integrate(y0, t, tuple(map(backend.read_only, arrays)))
        self.arrays = [backend.read_only(backend.copy(x)) for x in arrays]
        self.points = [(y[k].copy(), t[k]) for k in {0, len(t) // 2, len(t) - 1}]
        self.slopes = self._probe()
        return (y,)

    def integrate(self, y0: Any, t: Any, arrays: tuple[Any, ...]) -> Any:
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

    def solve(self, rate: Any, start: Any, span: Any, **options: Any) -> Any:
        found = scipy.integrate.solve_ivp(rate, span, start, "LSODA", rtol=self.rtol, **options)
        if not found.success:
            raise RuntimeError(
                f"the derivative of odeint failed between t = {span[0]} and {span[1]} "
                f"({found.message}): check that the solution exists there, or loosen rtol and atol"
            )
        return found

    def paths(self, y: Any, t: Any, arrays: Sequence[Any], moved: Sequence[int]) -> list[Any]:
        """The solution between two results, as an interpolant per span between critical times."""
        options, paths, start = self.options, [], y[0]
        critical = np.ravel([] if options.get("tcrit") is None else options["tcrit"])
        stops = np.unique([*t, *critical[(critical > t.min()) & (critical < t.max())]])
        settings = {"atol": self.atol, "max_step": options.get("hmax") or np.inf}

        def slope(time: float, y: Any) -> Any:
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
        tolerance = 100 * (self.atol + self.rtol * size)  # that of the solution
        for path in paths:
            if not self.has_warned:
                self.has_warned = warn_of_moving_jumps(self.slope, path, arrays, moved, tolerance)
        return paths

    def _probe(self) -> Any:
        return np.array([np.array(self.slope(y.copy(), t, *self.arrays)) for y, t in self.points])

    def check_unchanged(self) -> None:
        """The backward pass calls the function again, so it must still be the same function."""
        if not np.allclose(self._probe(), self.slopes, rtol=1e-10, atol=0, equal_nan=True):
            raise RuntimeError(
                "odeint's function gives other results in the backward pass than it gave before: "
                "pass what changes, such as a loop variable, in args"
            )

    def backward(self, inputs: Any, out: Any, douts: Any, wanted: Any) -> list[Array]:
        places = [k for k, flag in enumerate(wanted) if flag]
        found = call(_Adjoint(self, places), *inputs, stop_gradient(out[0]), douts[0])
        return _replaced([None] * len(inputs), places, found)

    def push(self, inputs: Sequence[Array], tangents: Sequence[Array], places: list[int]) -> Array:
        """The solution's tangent, from those of the inputs at `places`."""
        self.check_finished()
        (y0, t, *arrays), n = inputs, len(inputs[0])
        # To unit size, since the solver's absolute tolerance would swallow a small tangent.
        sizes = [np.max(abs(tangents[k]), initial=0) for k in places]
        size = stop_gradient(functools.reduce(np.maximum, sizes))
        size = np.where(size > 0, size, 1)
        start = tangents[0] / size if 0 in places else zeros((n,), np.float64, y0)
        if 1 in places:
            start = start - self.field(y0, t[0], *arrays) * (tangents[1][0] / size)
        moved = [k - 2 for k in places if k > 1]

        def field(state: Array, time: float, *both: Array) -> Array:
            at, directions = both[: len(arrays)], both[len(arrays) :]

            def rate(y: Array, *new: Array) -> Array:
                return self.field(y, time, *_replaced(at, moved, new))

            point = (state[:n], *[at[k] for k in moved])
            return np.concatenate(jvp(rate, point, (state[n:], *directions)))

        kept = ("tcrit", "h0", "hmax", "hmin", "mxstep", "mxordn", "mxords")
        options = {name: value for name, value in self.options.items() if name in kept}
        options |= {name: np.resize(value, 2 * n) for name, value in self.tolerances.items()}
        directions = [cast(tangents[k + 2] / size, arrays[k].dtype) for k in moved]
        joint = (np.concatenate([y0, start]), t, *arrays, *directions)
        (states,) = call(_Sensitivity(field, options, joint, self, moved), *joint)
        pushed = states[:, n:] * size
        if 1 in places:
            rates = [self.field(states[k, :n], t[k], *arrays) for k in range(len(t))]
            pushed = pushed + np.stack(rates) * tangents[1][:, None]
        return pushed


class _Sensitivity(_Solution):
    """The state of `base` and its tangent, solved together. The directions follow the arrays.

    A solver adapts its steps to what it has seen. A tangent that is zero for a while, such as that
    by one knot of a control, shows it nothing, and it would step over the knot. Two things prevent
    that. No step is longer than half the distance between two of the requested times. And a further
    state, which is thrown away, integrates the effect of all the knots together.
    """

    def __init__(
        self,
        field: Field,
        options: dict[str, Any],
        inputs: Sequence[Array],
        base: _Solution,
        moved: list[int],
    ) -> None:
        super().__init__(field, options, inputs)
        self.base, self.moved = base, moved

    def integrate(self, y0: Any, t: Any, arrays: tuple[Any, ...]) -> Any:
        slope, start = self._with_scout(y0, arrays)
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

    def _with_scout(self, y0: Any, arrays: tuple[Any, ...]) -> tuple[Callable[..., Any], Any]:
        """The right-hand side and the start, with the further state if a direction has zeros."""
        n, count = len(y0) // 2, len(arrays) - len(self.moved)
        if not any(d.size > 2 and not d.all() for d in arrays[count:]):
            return self.slope, y0
        rng = np.random.default_rng(0)
        everywhere = [rng.uniform(-1, 1, d.shape).astype(d.dtype) for d in arrays[count:]]
        weights = rng.uniform(0.5, 1, n)

        def slope(state: Any, time: float, *arrays: Any) -> Any:
            at_rest = np.concatenate([state[:n], np.zeros(n)])
            effect = self.slope(at_rest, time, *arrays[:count], *everywhere)[n:] @ weights
            return np.append(self.slope(state[:-1], time, *arrays), np.nan_to_num(effect))

        return slope, np.append(y0, 0.0)

    def _look_for_jumps(self, y: Any, t: Any, arrays: tuple[Any, ...]) -> None:
        """A Jacobian has many tangents at one point, and only the first needs to look."""
        base, point = self.base, [y[0], t, *arrays]
        if base.searched and all(map(np.array_equal, base.searched, point)):
            return
        base.searched = list(map(backend.copy, point))
        for k in range(1, len(t)):
            if t[k] != t[k - 1]:
                base.paths(y[k - 1 : k + 1], t[k - 1 : k + 1], arrays, self.moved)


def _evenly_spaced_runs(t: Any) -> Iterator[tuple[slice, float]]:
    """Overlapping parts of `t` whose distances differ by half at most, with the least of each."""
    start, least, most = 0, np.inf, 0.0
    for k, distance in enumerate(abs(np.diff(t))):
        if distance and max(most, distance) > 2 * min(least, distance):
            yield slice(start, k + 1), least
            start, least, most = k, np.inf, 0.0
        least, most = min(least, distance or np.inf), max(most, distance)
    if most:
        yield slice(start, len(t)), least


class _Adjoint(CustomRule):
    """From a solution's inputs, its result and that one's gradient, the gradients at `places`."""

    name = "the gradient of odeint"

    def __init__(self, solution: _Solution, places: list[int]) -> None:
        self.solution, self.places = solution, places
        self.moved = [k - 2 for k in places if k > 1]

    def _back(self, state: Any, path: Any, arrays: Sequence[Any]) -> Any:
        """The adjoint of y and the moved arrays' sums, from the end of `path` to its start."""

        def rate(time: float, state: Any) -> Any:
            def field(y: Array, *new: Array) -> Array:
                return self.solution.field(y, time, *_replaced(arrays, self.moved, new))

            y = path.sol(time)
            pulled = vjp(field, y, *[arrays[k] for k in self.moved])[1](-state[: len(y)])
            return np.concatenate([np.ravel(to_plain(d, "odeint")) for d in pulled])

        # No step is longer than the path's, so that none leaps over what the path saw.
        atol = np.min(self.solution.atol) or self.solution.rtol
        settings = {"atol": atol, "max_step": abs(np.diff(path.t)).max()}
        return self.solution.solve(rate, state, path.t[[-1, 0]], **settings).y[:, -1].copy()

    def run(self, *inputs: Any) -> tuple[Any, ...]:
        y0, t, *arrays, y, g = map(backend.read_only, inputs)
        self.solution.check_finished()
        self.solution.check_unchanged()
        n, size = len(y0), abs(g).max(initial=0) or 1.0
        if not np.isfinite(size):
            return tuple(np.full_like(inputs[k], np.nan) for k in self.places)
        ends = np.cumsum([n, *[arrays[k].size for k in self.moved]])
        state, to_t = np.zeros(ends[-1]), np.zeros(len(t))
        for k in range(len(t) - 1, 0, -1):
            state[:n] += g[k] / size
            if t[k] != t[k - 1] and state[:n].any():
                step = slice(k - 1, k + 1)
                for path in reversed(self.solution.paths(y[step], t[step], arrays, self.moved)):
                    state = self._back(state, path, arrays)
        to_y0, *others = np.split(state * size, ends[:-1])
        if 1 in self.places:
            for k, seed in enumerate([-to_y0, *g[1:]]):
                to_t[k] = seed @ self.solution.slope(y[k].copy(), t[k], *arrays)
        found = dict(
            zip([0, 1, *[k + 2 for k in self.moved]], [to_y0 + g[0], to_t, *others], strict=True)
        )
        return tuple(cast(found[k].reshape(inputs[k].shape), inputs[k].dtype) for k in self.places)

    def backward(self, inputs: Any, out: Any, douts: Any, wanted: Any) -> list[Array]:
        """`douts` times these gradients equals `g` times the tangent along `douts`."""
        self.solution.check_unchanged()
        places = [k for k, flag in enumerate(wanted) if flag]
        tangents = _replaced([None] * len(inputs), self.places, douts)

        def paired(*new: Array) -> Array:
            *at, _, g = _replaced(inputs, places, new)
            return np.sum(g * self.solution.push(at, tangents, self.places))

        found = vjp(paired, *[inputs[k] for k in places])[1](1.0)
        return _replaced([None] * len(inputs), places, found)


def odeint(func: Callable[..., Any], y0: Any, t: Any, *args: Any, **kwargs: Any) -> Any:
    """SciPy's `odeint`, with derivatives by `y0`, `t` and the arrays in `args`."""
    options = dict(_SIGNATURE.bind(func, y0, t, *args, **kwargs).arguments)
    extra, time_first = options.get("args", ()), options.get("tfirst", False)
    if not isinstance(extra, tuple):
        raise TypeError("odeint's extra arguments must be in a tuple: write args=(x,)")
    for name in ("func", "y0", "t", "args", "tfirst"):
        options.pop(name, None)
    packed = Packed(extra)
    arrays = packed.take()
    y0, t = as_array(y0), as_array(t)
    if any(isinstance(x, Tensor) and x.dtype.kind == "c" for x in (y0, t, *arrays)):
        raise TypeError("odeint is for real values: pass the real and imaginary parts apart")

    def on_arrays(fn: Callable[..., Any]) -> Field:
        def adapted(y: Array, time: Any, *arrays: Array) -> Array:
            return fn(*((time, y) if time_first else (y, time)), *packed.fill(arrays))

        return adapted

    def field(y: Array, time: Any, *arrays: Array) -> Array:
        return cast(as_array(rate(y, time, *arrays)), np.float64).reshape(y.shape)

    rate = on_arrays(func)
    if options.get("Dfun") is not None:
        options["Dfun"] = on_arrays(options["Dfun"])
    inputs = [*[cast(x if x.ndim else x[None], np.float64) for x in (y0, t)], *arrays]
    solution = _Solution(field, options, inputs)
    (y,) = call(solution, *inputs)
    return (y, solution.report) if options.get("full_output") else y
