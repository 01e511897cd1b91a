"""Optima. Their equation is the KKT system of the bounds and constraints that are active.

Its unknowns are `x`, and then a multiplier for each constraint. An `x` on a bound is replaced by
that bound, and its equation holds it still, as does that of an inactive constraint's multiplier.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
import scipy.sparse

from autograd.core.operands import as_array
from autograd.core.tensor import plain_value
from autograd.core.types import Array, NDArray
from autograd.ops.shape import cast
from autograd.overloads.scipy.solvers import equations, implicit
from autograd.overloads.scipy.solvers.calls import Call
from autograd.overloads.scipy.solvers.closures import isolated
from autograd.overloads.scipy.solvers.equations import extras_of
from autograd.overloads.scipy.solvers.implicit import NoDerivative, System, as_reals, from_reals
from autograd.source.following import call_back
from autograd.source.lifting import Lifter, lifted
from autograd.transforms.grad import grad
from autograd.transforms.jacobians import jacfwd, jacrev

_LEAST_SQUARES = ("least_squares", "leastsq", "curve_fit", "lsq_linear", "nnls")
_LOSSES: dict[str, Callable[[Array], Array]] = {
    "linear": lambda z: z,
    "soft_l1": lambda z: 2 * (np.sqrt(1 + z) - 1),
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(z) - 1),
    "cauchy": np.log1p,
    "arctan": np.arctan,
}


def _limits(x: Any, default: float, n: int) -> Array:
    """`n` lower or upper limits. None, or an item that is None, means the `default`."""
    if isinstance(x, list | tuple) or getattr(x, "dtype", None) == np.dtype(object):
        x = [default if each is None else lifted(each) for each in x]
    return np.broadcast_to(as_reals(default if x is None else lifted(x)), n)


def _times(matrix: Any, x: Array) -> Array:
    """`matrix @ x`, for a matrix that may be sparse, or hold tracked values."""
    if scipy.sparse.issparse(matrix):
        return call_back(matrix.__matmul__, x)
    return as_array(Lifter()(matrix)) @ x


class _Problem:
    """The objective and the constraints of a call. They read its arguments anew at each use."""

    def __init__(self, call: Call, model: Any) -> None:
        self.call, self.model, self.n = call, model, np.size(model)

    def option(self, name: str) -> Any:
        """An argument, which `basinhopping` takes among those for its local minimiser."""
        found = self.call[name]
        return (self.call["minimizer_kwargs"] or {}).get(name) if found is None else found

    def called(self, fn: Any, x: Array, *args: Any, **kwargs: Any) -> Any:
        given = from_reals(x, self.model)
        return call_back(fn, given[:, None] if self.call["vectorized"] else given, *args, **kwargs)

    def own(self, x: Array, **kwargs: Any) -> Any:
        """The result of the user's main function."""
        return self.called(
            self.call.function, x, *extras_of(self.call, self.option("args")), **kwargs
        )

    def residuals(self, x: Array) -> Array:
        call = self.call
        if call.name in ("lsq_linear", "nnls"):
            return _times(call["A"], x) - as_reals(lifted(call["b"]))
        if call.name != "curve_fit":
            return as_reals(self.own(x, **call["kwargs"] or {}))
        data, sigma, at = as_array(lifted(call["ydata"])), lifted(call["sigma"]), call["xdata"]
        if isinstance(at, list | tuple) or hasattr(at, "dtype"):
            at = cast(as_array(lifted(at)), np.float64)
        sigma = as_array(1.0 if sigma is None else sigma)
        if call["nan_policy"] == "omit":
            gaps = np.isnan(plain_value(at)).reshape(-1, len(data)).any(0)
            kept = np.flatnonzero(~(gaps | np.isnan(plain_value(data))))
            at, data = at[..., kept], data[kept]
            sigma = sigma[np.ix_(*[kept] * sigma.ndim)] if sigma.size > 1 else sigma
        found = as_reals(call_back(call["f"], at, *x) - data)
        if sigma.ndim == 2 and sigma.size > 1:
            return np.linalg.solve(np.linalg.cholesky(sigma), found)
        return found / sigma.ravel()

    def objective(self, x: Array) -> Array:
        if self.call.name == "linprog":
            return as_reals(lifted(self.call["c"])) @ x
        if self.call.name not in _LEAST_SQUARES:
            y = self.own(x)  # It may give its gradient too.
            return np.sum(as_reals(y[0] if isinstance(y, tuple | list) else y))
        loss, scale = self.option("loss") or "linear", self.option("f_scale")
        squares = self.residuals(x) ** 2
        if loss == "linear":
            return np.sum(squares) / 2
        z = squares / scale**2 if scale is not None else squares
        values = as_array(call_back(loss, z)[0]) if callable(loss) else _LOSSES[loss](z)
        return np.sum(values) / 2 * (1 if scale is None else scale**2)

    def bounds(self) -> tuple[Array, Array]:
        call, given = self.call, self.option("bounds")
        if call.name in ("fminbound", "nnls"):
            pair = (0, None) if call.name == "nnls" else (call["x1"], call["x2"])
        elif isinstance(given, scipy.optimize.Bounds):
            pair = given.lb, given.ub
        elif given is None or not len(given := lifted(given)):
            pair = 0 if call.name == "linprog" else None, None
        elif call.name in (*_LEAST_SQUARES, "minimize_scalar") or not np.iterable(given[0]):
            pair = given[0], given[1]
        else:
            pair = [each[0] for each in given], [each[1] for each in given]
        return _limits(pair[0], -np.inf, self.n), _limits(pair[1], np.inf, self.n)

    def _constraints(self, x: Array) -> Iterator[tuple[Any, Any, Any]]:
        call, given = self.call, self.option("constraints") or ()
        for each in given if isinstance(given, list | tuple) else [given]:
            if isinstance(each, dict):
                y = self.called(each["fun"], x, *each.get("args", ()))
                yield y, 0, 0 if each["type"].lower() == "eq" else None
            elif isinstance(each, scipy.optimize.Bounds):
                yield x, each.lb, each.ub
            elif isinstance(each, scipy.optimize.LinearConstraint):
                yield _times(each.A, x), each.lb, each.ub
            else:
                yield self.called(each.fun, x), each.lb, each.ub
        for kind in [kind for kind in ("ub", "eq") if call[f"A_{kind}"] is not None]:
            yield (
                _times(call[f"A_{kind}"], x),
                call["b_eq"] if kind == "eq" else None,
                call[f"b_{kind}"],
            )
        extras = extras_of(call, call["args"] if call["consargs"] is None else call["consargs"])
        for name in ("eqcons", "f_eqcons", "ieqcons", "f_ieqcons", "cons"):
            for fn in [call[name]] if callable(call[name]) else call[name] or ():
                yield self.called(fn, x, *extras), 0, 0 if name in ("eqcons", "f_eqcons") else None

    def constraints(self, x: Array) -> list[Array]:
        """The values of all the constraints, their lower limits, and their upper ones."""
        rows = [(np.zeros(0),) * 3]
        for y, low, high in self._constraints(x):
            y = as_reals(y)
            rows.append((y, _limits(low, -np.inf, y.size), _limits(high, np.inf, y.size)))
        return [np.concatenate(column) for column in zip(*rows, strict=True)]

    def limited(self, x: Array) -> list[Array]:
        """`constraints`, with each element of `x` and its bounds in front."""
        pairs = zip((x, *self.bounds()), self.constraints(x), strict=True)
        return [np.concatenate(pair) for pair in pairs]


class _Active(NamedTuple):
    """For each bound and then each constraint: -1 or 1 if it is at a limit, and otherwise 0."""

    problem: _Problem
    sides: NDArray
    held: NDArray  # The values of the unknowns that are held still, and NaN for the others.

    def point(self, z: Array) -> Array:
        sides = self.sides[: self.problem.n]
        x = z[: len(sides)]
        if not sides.any():
            return x
        low, high = self.problem.bounds()
        return np.where(sides < 0, low, np.where(sides > 0, high, x))

    def lagrangian(self, x: Array, multipliers: Array) -> Array:
        found, sides = self.problem.objective(x), self.sides[self.problem.n :]
        if not sides.any():
            return found
        (y, low, high), k = self.problem.constraints(x), np.flatnonzero(sides)
        return found + multipliers[k] @ (y - np.where(sides < 0, low, high))[k]

    def residual(self, z: Array) -> Array:
        is_held = ~np.isnan(self.held)

        def free(z: Array) -> Array:
            z = np.where(is_held, self.held, z) if is_held.any() else z
            return self.lagrangian(self.point(z), z[self.problem.n :])

        slopes = grad(free)(z)
        return np.where(is_held, z - self.held, slopes) if is_held.any() else slopes


def _active(problem: _Problem, sides: NDArray, x: NDArray) -> _Active:
    is_fixed = sides[: problem.n] != 0
    if problem.call["integrality"] is not None:
        is_fixed |= np.asarray(problem.call["integrality"], bool)
    held = [np.where(is_fixed, x, np.nan), np.where(sides[problem.n :], np.nan, 0)]
    return _Active(problem, sides, np.concatenate(held))


def _near(problem: _Problem, x: NDArray, tolerance: float) -> NDArray:
    y, low, high = map(plain_value, problem.limited(x))
    nearer = np.where(abs(y - low) <= abs(y - high), -1, 1)
    gap = np.minimum(abs(y - low), abs(y - high))
    return nearer * ((gap <= tolerance * (1 + abs(y))) | (y < low) | (y > high) | (low == high))


def _start(active: _Active, x: NDArray) -> NDArray:
    """The unknowns at `x`, with the multipliers that fit best."""
    n = len(x)
    z = np.concatenate([x, np.zeros(len(active.sides) - n)])
    k, free = n + np.flatnonzero(active.sides[n:]), np.flatnonzero(np.isnan(active.held[:n]))
    if len(k):
        normals = jacrev(lambda x: active.problem.constraints(x)[0][k - n])(x)
        z[k] = np.linalg.lstsq(normals[:, free].T, -active.residual(z)[free])[0]
    return z


def _settled(problem: _Problem, x: NDArray, tolerance: float) -> tuple[_Active, NDArray, System]:
    """Start from the limits within `tolerance`, and correct that guess until the KKT rules hold."""
    closure, n = problem.call.closure, problem.n
    bind = functools.partial(closure.bound, values=closure.plain)
    sides = bind(_near)(problem, x, tolerance)
    tried = list[bytes]()
    for _ in range(12):
        active = _active(problem, sides, x)
        start = bind(_start)(active, x)
        z, system = equations.polished(bind(active.residual), start, closure.precision, True)
        point = plain_value(bind(active.point)(z))
        y, low, high = map(plain_value, bind(problem.limited)(point))
        # An unknown may be tiny, so the slack is relative. But at a limit that exerts no force,
        # rounding can make the guesses go round in a circle.
        slack = 1e-9 * (abs(y) + (sides.tobytes() in tried))
        tried.append(sides.tobytes())
        new = np.where(y < low - slack, -1, np.where(y > high + slack, 1, sides))
        if sides.any():
            slopes = bind(grad(active.lagrangian))(point, z[n:]) if sides[:n].any() else 0 * point
            forces = np.concatenate([-slopes, z[n:]]) * sides  # A limit can only push inwards.
            new[(forces < -1e-9 * abs(forces).max()) & (low != high)] = 0
        if np.array_equal(new, sides):
            return active, z, system
        sides = new
    raise NoDerivative(equations.NOT_CONVERGED)


def _solution(problem: _Problem, result: Any) -> tuple[_Active, NDArray, System]:
    """An interior point method stops short of its limits, so a second guess is wider."""
    closure, x = problem.call.closure, as_reals(problem.model)
    for tolerance in (1e-9, 1e-3):
        try:
            active, z, system = _settled(problem, x, tolerance)
            point = closure.bound(active.point, closure.plain)(z)
            equations.require_near(plain_value(point), x, result)
            return active, z, system
        except (NoDerivative, np.linalg.LinAlgError) as error:
            reason = str(error)
    raise NoDerivative(reason)


def _value_alone(problem: _Problem) -> Array | None:
    """The least value, by the envelope theorem. Its first derivative needs no Hessian."""
    closure, x = problem.call.closure, as_reals(problem.model)
    with isolated(), closure.aside(closure.plain):
        active = _active(problem, _near(problem, x, 1e-7), x)
        z = _start(active, x)
        size = max(abs(plain_value(problem.objective(x))), 1)
        if closure.order > 1 or not abs(active.residual(z)).max() < 1e-4 * size:
            return None
    with closure.aside():
        return active.lagrangian(active.point(z), z[problem.n :])


def _covariance(problem: _Problem, x: Array) -> Array:
    """The `pcov` of `curve_fit`."""
    matrix, (residuals,) = jacfwd(lambda x: (problem.residuals(x),) * 2, has_aux=True)(x)
    inverse = np.linalg.inv(matrix.T @ matrix)
    if problem.call["absolute_sigma"]:
        return inverse
    return inverse * (residuals @ residuals) / (len(residuals) - len(x))


def _value_in(call: Call, result: Any) -> Any:
    """The part of `result` that is the objective's value, if there is one."""
    if isinstance(result, dict):
        return result.get("cost", result.get("f_x", result.get("fun")))
    has_it = isinstance(result, tuple) and call.name not in (*_LEAST_SQUARES, "fmin_tnc")
    return result[1] if has_it else None


def optimum_rule(call: Call) -> Any:
    """The rule of each minimiser and each least-squares solver."""
    result, closure = call.run(), call.closure
    model, value = equations.answer_in(result), _value_in(call, result)
    if model is None:  # There is no feasible point.
        return result
    problem = _Problem(call, model)
    try:
        with isolated():
            active, z, system = _solution(problem, result)
    except NoDerivative as reason:
        least = _value_alone(problem) if value is not None and np.size(value) == 1 else None
        return equations.filled_in(call, result, [(model, None), (value, least)], str(reason))
    tracked = implicit.chord(closure.bound(active.residual, None), z, system, closure.order)
    with closure.aside():
        x = active.point(tracked)
        known: list[tuple[Any, Any]] = [(model, x)]
        if value is not None:
            known.append((value, problem.objective(x) if np.size(value) == 1 else problem.own(x)))
        if isinstance(result, dict) and "cost" in result:
            known.append((result["fun"], problem.residuals(x)))
        elif call.name == "nnls":
            known.append((result[1], np.linalg.norm(problem.residuals(x))))
        elif call.name == "curve_fit" and problem.option("loss") in (None, "linear"):
            if np.isfinite(result[1]).all():
                known.append((result[1], _covariance(problem, x)))
    return equations.filled_in(call, result, known)
