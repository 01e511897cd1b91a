"""The rules of `odeint` and `solve_ivp`, which adapt their arguments and results to `odes`."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.integrate

from autograd.core.operands import as_array
from autograd.core.tensor import doubt, plain_value
from autograd.core.types import Array, NDArray
from autograd.ops.shape import clone
from autograd.overloads.scipy.solvers import implicit
from autograd.overloads.scipy.solvers.calls import Call, replaced
from autograd.overloads.scipy.solvers.closures import isolated
from autograd.overloads.scipy.solvers.implicit import NoDerivative, as_reals, from_reals
from autograd.overloads.scipy.solvers.odes import Path, Solution
from autograd.source.following import call_back
from autograd.source.lifting import lifted

_SUCCESSES = ("Integration successful.", "Nothing was done; the integration time was 0.")
_ODEINT_TOLERANCE = 1.49012e-8
_STRIDES = {"RK45": 2, "DOP853": 1, "Radau": 2}  # See `Path.stride`.
_NEIGHBOURS = 8  # A state between `odeint`'s steps is interpolated from this many of them.


def _stride(method: str, is_stiff: bool) -> int:
    # On a system that is not stiff LSODA uses Adams' methods, whose steps are longer than BDF's.
    return _STRIDES.get(method, 4 if method == "LSODA" and not is_stiff else 6)


def _failing(call: Call, reason: object) -> Callable[[Any], Any]:
    message = f"the result of {call.name} has no derivative, because {reason}"
    return implicit.failing(call.closure, message)


def _check_state_is_kept(call: Call, applied: Callable[..., Any], times: NDArray, y: Any) -> None:
    """Warn if the function changes the first state `y` in place, at one of the `times`."""
    with isolated(), call.closure.aside(call.closure.plain):
        given = [np.array(y, np.result_type(y, float)) for _ in times]
        for t, state in zip(times.tolist(), given, strict=True):
            with contextlib.suppress(Exception):  # SciPy made no such call.
                applied(t, state)
    if any(not np.array_equal(state, y, equal_nan=True) for state in given):
        doubt(
            f"{call.name}'s function writes to the state that it is given, which changes the "
            "solution of those elements, and their derivative misses that. Write to a copy, and "
            "set those elements in the result."
        )


class _Calls:
    """Records the calls that `odeint` makes, since it keeps neither steps nor an interpolant."""

    def __init__(self, call: Call) -> None:
        self._call, self._times, self._states = call, list[float](), list[bytes]()

    def arguments(self) -> dict[str, Any]:
        fn, times, states = self._call["func"], self._times, self._states
        time, state = (0, 1) if self._call["tfirst"] else (1, 0)

        def func(*args: Any) -> Any:
            times.append(args[time])
            states.append(args[state].tobytes())
            return fn(*args)

        return {"func": func, "full_output": True}

    def steps(self, sign: float) -> tuple[NDArray, NDArray]:
        """The time and the state of each step's last call. After a rejection, time goes back."""
        times = np.array(self._times)
        later = np.minimum.accumulate(sign * times[:0:-1])[::-1]
        kept = np.flatnonzero(sign * times < np.append(later, np.inf))
        return times[kept], np.frombuffer(b"".join(self._states)).reshape(len(times), -1)[kept]


def _interpolated(steps: NDArray, states: NDArray, t: NDArray) -> tuple[NDArray, NDArray]:
    """The polynomial through the steps around each time `t`, and the size of its last term."""
    sign, count = np.sign(steps[-1] - steps[0]), min(_NEIGHBOURS, len(steps))
    first = np.searchsorted(sign * steps, sign * t) - count // 2
    first = first.clip(0, len(steps) - count)
    differences = np.ascontiguousarray(states.T)
    found, product = differences.take(first, 1), 1
    for k in range(1, count):
        differences = (differences[:, 1:] - differences[:, :-1]) / (steps[k:] - steps[:-k])
        product = product * (t - steps[k - 1 :][first])
        last = product * differences.take(first, 1)
        found = found + last
    return found.T, abs(last).T


def odeint_rule(call: Call) -> Any:
    def applied(t: Array, y: Array) -> Any:
        return call_back(call["func"], *((t, y) if call["tfirst"] else (y, t)), *call["args"])

    def field(t: Array, y: Array) -> Array:
        return as_reals(applied(t, clone(y)))

    def states(times: NDArray) -> NDArray:
        """The states at the steps serve if they are close enough. Otherwise SciPy solves again."""
        found, error = _interpolated(steps, visited, times)
        sizes = abs(y).max(0)
        if np.all(error <= 300 * (rtol * sizes + np.minimum(atol, rtol * sizes))):
            return found
        options = {"t": times, "h0": call["h0"] or steps[1] - steps[0], "printmessg": False}
        with call.closure.aside():
            found = call.run(lambda: {**options, "full_output": False})
        slack = max(1e-2, 100 * rtol) * abs(found).max(0) + 100 * atol
        if not np.all(abs(found[-1] - y[-1]) <= slack):
            raise NoDerivative("solving again gives another result: tighten rtol and atol")
        return found

    calls = _Calls(call)
    y, report = call.run(calls.arguments)
    t, first = as_reals(lifted(call["t"])), as_reals(lifted(call["y0"]))
    rtol, atol = (
        _ODEINT_TOLERANCE if call[name] is None else np.asarray(call[name])
        for name in ("rtol", "atol")
    )
    plain, rtol = plain_value(t), float(np.min(rtol))
    try:
        if report["message"] not in _SUCCESSES:
            raise NoDerivative(
                f"it did not finish ({report['message']}): raise mxstep, add times in between, or "
                "check that the solution exists there"
            )
        steps, visited = plain, y
        if plain[0] != plain[-1]:
            steps, visited = calls.steps(np.sign(plain[-1] - plain[0]))
        critical = () if call["tcrit"] is None else plain_value(as_reals(call["tcrit"]))
        inside = steps[(steps - plain[0]) * (plain[-1] - steps) > 0]
        ends = np.concatenate([plain[:1], inside, plain[-1:]])
        is_stiff = bool(np.any(report["nje"]))
        path = Path(ends, _stride("LSODA", is_stiff), states, rtol, is_stiff)
        solution = Solution(call, field, path, t[0], first, np.append(plain, critical))
        found = implicit.like(y, solution.at(t, y))
        _check_state_is_kept(call, applied, plain[[0, -1]], plain_value(first))
    except NoDerivative as reason:
        found = _failing(call, reason)(y)
    return (found, report) if call["full_output"] else found


class _Interpolant(scipy.integrate.OdeSolution):  # type: ignore[misc]
    """The `sol` of a result of `solve_ivp`, whose values have derivatives."""

    def __init__(self, plain: Any, tracked: Callable[[NDArray, Array], Array]) -> None:
        self.__dict__ = dict(vars(plain))
        self._tracked = tracked

    def __call__(self, t: Any) -> Array:
        t = as_array(t)
        return self._tracked(super().__call__(plain_value(t)), as_reals(t))


def _real_rows(y: NDArray) -> NDArray:
    return np.concatenate([y.real, y.imag], 1) if np.iscomplexobj(y) else y


def _like_rows(model: NDArray, y: Array) -> Array:
    if np.iscomplexobj(model):
        y = y[:, : model.shape[1]] + 1j * y[:, model.shape[1] :]
    return implicit.like(model, y)


def solve_ivp_rule(call: Call) -> Any:
    result = call.run(lambda: {"dense_output": True})
    interpolant = result.sol
    result.sol = interpolant if call["dense_output"] else None
    try:
        if not result.success:
            raise NoDerivative(f"it did not finish ({result.message}): try another method")
        return _tracked_ivp(call, replaced(result, lambda x: x), interpolant)
    except NoDerivative as reason:
        failing = _failing(call, reason)
    if call["dense_output"]:
        result.sol = _Interpolant(interpolant, lambda y, t: failing(y))
    return replaced(result, failing)


def _tracked_ivp(call: Call, result: Any, interpolant: Any) -> Any:
    """Give `result` its derivatives, in place."""
    first = as_array(lifted(call["y0"]))
    model = np.asarray(plain_value(first))

    def applied(fn: Any, t: Array, y: Array, is_vectorized: bool = False) -> Array:
        x = from_reals(y, model)
        return as_array(call_back(fn, t, x[:, None] if is_vectorized else x, *call["args"] or ()))

    def field(t: Array, y: Array) -> Array:
        rate = applied(call["fun"], t, y, call["vectorized"])
        rate = rate + 0j if np.iscomplexobj(model) else rate
        return as_reals(rate if rate.size == model.size else np.broadcast_to(rate, model.shape))

    method = getattr(call["method"], "__name__", call["method"])
    is_stiff = result.njev > 0 or result.nlu > 0
    path = Path(
        interpolant.ts,
        _stride(method, is_stiff),
        lambda times: _real_rows(interpolant(times).T),
        float(np.min(call.arguments.get("rtol", 1e-3))),
        is_stiff,
        call["dense_output"],
    )
    span = as_reals([lifted(x) for x in call["t_span"]])
    stops = np.concatenate([np.ravel(result.t), *(result.t_events or ())])
    solution = Solution(call, field, path, span[0], as_reals(first), stops)
    end = span[1:]

    def given(t: Array, y: Array) -> Any:
        return call_back(
            call["fun"], t, y[:, None] if call["vectorized"] else y, *call["args"] or ()
        )

    _check_state_is_kept(call, given, interpolant.ts[[0, -1]], model)
    for k, t in enumerate(result.t_events or ()):
        if len(t):

            def condition(t: Array, y: Array, k: int = k) -> Array:
                events = call["events"]
                return as_reals(applied(events if callable(events) else events[k], t, y))

            y, is_last = result.y_events[k], result.status == 1 and t[-1] == interpolant.ts[-1]
            try:
                times, states = solution.event(condition, t, _real_rows(y))
            except NoDerivative as reason:
                if is_last and call["t_eval"] is None:
                    raise
                result.t_events[k], result.y_events[k] = map(_failing(call, reason), (t, y))
                continue
            result.t_events[k], result.y_events[k] = implicit.like(t, times), _like_rows(y, states)
            end = times[-1:] if is_last else end
    if len(result.t):
        if call["t_eval"] is None:  # The solver's own times between the two ends are constants.
            times = np.concatenate([span[:1], result.t[1:-1], end])
        else:
            times = as_reals(lifted(call["t_eval"]))[: len(result.t)]
        times = result.t + implicit.change_of(times)
        y = _like_rows(result.y.T, solution.at(times, _real_rows(result.y.T))).T
        result.t, result.y = implicit.like(result.t, times), y
    if call["dense_output"]:
        result.sol = _Interpolant(
            interpolant,
            lambda y, t: _like_rows(y.reshape(len(y), -1).T, solution.between(t)).T.reshape(
                y.shape
            ),
        )
    return result
