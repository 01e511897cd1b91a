"""The derivatives of `quad` and `quad_vec`, from a Gauss rule on the tracked integrand.

SciPy's own nodes suit only the value. Ours are refined until they suit its derivative along a
random direction too. They are fixed fractions of the range, so they follow tracked bounds, and a
singularity at a bound does no harm. If that would move a jump of the integrand, or if that has
no derivative by its variable, the nodes stay still and Leibniz's rule adds the bounds' share.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.errors import ConversionError, forgive
from autograd.core.operands import as_array
from autograd.core.tensor import Tensor, doubt, plain_value
from autograd.core.types import Array, NDArray
from autograd.engine.batching import is_batched
from autograd.ops.shape import cast
from autograd.overloads.scipy.solvers import implicit, jumps
from autograd.overloads.scipy.solvers.calls import Call
from autograd.overloads.scipy.solvers.closures import isolated
from autograd.overloads.scipy.solvers.equations import extras_of
from autograd.overloads.scipy.solvers.implicit import NoDerivative
from autograd.overloads.scipy.solvers.mapping import Mapped
from autograd.overloads.scipy.solvers.steps import advanced, subdivided
from autograd.source.following import call_back
from autograd.source.lifting import lifted

_COUNT = 16
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(_COUNT)
_NODES = (_ROOTS + 1) / 2
_TO_SERIES = np.linalg.inv(np.polynomial.legendre.legvander(_ROOTS, _COUNT - 1))
_TO_ENDS = np.polynomial.legendre.legvander([-1, 1], _COUNT - 1) @ _TO_SERIES
_TOLERANCE, _MOST_INTERVALS, _MOST_ROUNDS = 1e-10, 20_000, 80


class _Integrand:
    """The integrand of a call, by a variable `u` that goes from `k` to `k + 1` on piece `k`."""

    def __init__(self, call: Call, is_still: bool) -> None:
        self.call, self.is_still = call, is_still
        self._function = Mapped(self._at, call.closure)
        with call.closure.aside(call.closure.plain):
            self.plain_ends = self.ends()
        self.pieces = len(self.plain_ends) - 1

    def _at(self, t: Array) -> Array:
        try:
            extras = extras_of(self.call, self.call["args"])
            y = as_array(call_back(self.call.function, t, *extras)).ravel()
        except ArithmeticError:  # Our nodes reach further than SciPy's.
            if is_batched(t) or self.call.name != "quad":
                raise
            return np.full(1, np.nan)
        return y if y.dtype.kind == "c" else cast(y, np.float64)

    def ends(self) -> Array:
        """The bounds, and the break points between them."""
        a, b = (implicit.as_reals(lifted(self.call[name])) for name in "ab")
        given = self.call["points"]
        points = implicit.as_reals([0.0] if given is None else lifted(given))
        (low,), (high,), inner = map(plain_value, (a, b, points))
        inner, first = np.unique(inner, return_index=True)
        is_used = given is not None or np.isinf([low, high]).all()
        chosen = first[(inner > min(low, high)) & (inner < max(low, high)) & is_used]
        return np.concatenate([a, points[chosen[:: 1 if low < high else -1]], b])

    def weighted(self, values: Sequence[Array] | None, t: Array) -> Array:
        """The user's function at each `t`, times the weight function that `quad` was given."""
        y, kind = self._function(values, t), self.call["weight"]
        if kind is None:
            return y
        with self.call.closure.aside(values):
            w, (a, b) = implicit.as_reals(lifted(self.call["wvar"])), self.ends()[[0, -1]]
        t = t[:, None]
        if kind in ("cos", "sin"):
            return y * getattr(np, kind)(w * t)
        if kind == "cauchy":  # The pole is taken out, and its principal value is spread evenly.
            pole = self._function(values, w)
            return (y - pole) / (t - w) + pole * np.log(abs((b - w) / (w - a))) / (b - a)
        y = y * (t - a) ** w[0] * (b - t) ** w[1]
        y = y * np.log(t - a) if kind in ("alg-loga", "alg-log") else y
        return y * np.log(b - t) if kind in ("alg-logb", "alg-log") else y

    def points(self, ends: Array, u: NDArray) -> tuple[Array, Array]:
        """The variable at `u`, and its slope. They crowd at the ends, to smooth roots there."""
        k = np.clip(np.floor(u), 0, self.pieces - 1).astype(np.intp)
        u, plain = u - k, self.plain_ends
        w, rest, slope = u * u * (3 - 2 * u), (1 - u) ** 2 * (1 + 2 * u), 6 * u * (1 - u)
        sign = 1 if plain[0] < plain[-1] else -1
        is_from_afar, is_to_afar = np.isinf(plain[k]), np.isinf(plain[k + 1])
        ends = np.where(np.isinf(plain), 0, ends)
        length = np.where(is_from_afar | is_to_afar, sign, ends[k + 1] - ends[k])
        is_late = is_from_afar | ((u > 0.5) & ~is_to_afar)  # It is measured from the far end.
        stretch = np.where(is_from_afar, w, np.where(is_to_afar, rest, 1))
        fraction = np.where(is_late, -rest, w) / stretch
        return ends[k + is_late] + length * fraction, length * (slope / stretch**2)

    def __call__(self, values: Sequence[Array] | None, u: NDArray, drift: Any = None) -> Array:
        """`drift` is added to the ends."""
        ends = self.plain_ends
        if not self.is_still:
            ends = self.call.closure.bound(self.ends, values)()
        t, slope = self.points(ends if drift is None else ends + drift, u)
        return self.weighted(values, t) * slope[:, None]

    def can_divide(self, starts: NDArray, lengths: NDArray) -> NDArray:
        """Whether the outer nodes of each interval's quarters would differ from its ends."""
        edges = [starts + lengths * x for x in (1e-5, 1e-3, 1 - 1e-3, 1 - 1e-5)]
        t = [self.points(self.plain_ends, u)[0] for u in edges]
        gap = np.minimum(abs(t[1] - t[0]), abs(t[3] - t[2]))
        return gap > 16 * np.spacing(np.maximum(abs(t[1]), abs(t[2]))) + 1e-250


def _errors(samples: NDArray, lengths: NDArray) -> NDArray:
    """The error of each interval's rule, over the size of the integral. It takes the worst part."""
    tail = abs(_TO_SERIES[-2:] @ samples).sum(1)
    sizes = abs(samples).max(1)
    tail *= np.sqrt(tail / np.maximum(sizes, np.finfo(float).tiny))  # The rule has twice the order.
    # A jump may lie between the last node of one interval and the first of the next.
    ends = _TO_ENDS @ samples
    steps = np.pad(abs(ends[1:, 0] - ends[:-1, 1]), [(1, 1), (0, 0)])
    steps = np.maximum(steps[1:], steps[:-1])
    steps[steps < 1e-4 * sizes] = 0
    total = lengths @ (_WEIGHTS / 2 @ abs(samples))
    total = np.maximum(total, 1e-6 * total.max()) + np.finfo(float).tiny
    return ((tail + _NODES[0] * steps) * lengths[:, None] / total).max(1)


def _drifts(integrand: _Integrand, probe: jumps.Probe) -> NDArray:
    """The tangents to add to the ends, so that each keeps to a singularity that moves.

    A bound such as a turning point is computed from the parameters. The probe does not know that,
    and moves the two apart, which makes the integrand's tangent diverge.
    """
    ends, closure = integrand.plain_ends, integrand.call.closure
    drifts, zeros, gaps = np.zeros(len(ends)), np.zeros(len(ends)), np.array([2e-4, 4e-4])
    motion = probe.pushed(lambda values: closure.bound(integrand.ends, values)())[1]
    for k in np.flatnonzero(motion):
        u, unit = k - gaps if k else gaps, np.eye(len(ends))[k] * motion[k]
        near, further = (
            probe.pushed(lambda values, d, u=u: integrand(values, u, d), (zeros, tangent))[1]
            for tangent in (zeros, unit)
        )
        part = abs(near[0]).argmax()
        ratios, weights = (near / (near - further))[:, part].real, gaps**2 * (3 - 2 * gaps)
        ratio = ratios[0] - weights[0] * np.diff(ratios)[0] / np.diff(weights)[0]  # At the end.
        # With a ratio of -1 the singularity stays still, and the derivative is truly infinite.
        if abs(near[0, part]) > 1.5 * abs(near[1, part]) and abs(ratio + 1) > 1e-3:
            drifts[k] = ratio * motion[k]
    return drifts


class _Rule:
    """Nodes `u` and their `weights`, and the `samples` there of the integrand and its tangent."""

    def __init__(
        self, integrand: _Integrand, value: NDArray, error: float, is_tied: bool = False
    ) -> None:
        self.integrand, self.probe = integrand, jumps.Probe(integrand.call.closure)
        self._drifts = _drifts(integrand, self.probe) if is_tied else None
        self._void, pieces = np.zeros(0), np.arange(integrand.pieces)
        starts, lengths = subdivided(pieces * 1.0, np.ones(len(pieces)), 4)
        samples = self._sampled(starts, lengths)
        best, waited = (np.inf, starts, lengths, samples), 0
        for _ in range(_MOST_ROUNDS):
            errors = _errors(samples, lengths)
            integral, size = (lengths @ (_WEIGHTS / 2 @ x) for x in (samples, abs(samples)))
            slack = 1e-5 * size[: len(value)].max() + 10 * error
            is_same = np.all(abs(integral[: len(value)] - value) <= slack)
            # Close to a singular bound, finer nodes may only add the integrand's rounding errors.
            waited += 1
            if is_same and errors.sum() < best[0] / 2:
                best, waited = (errors.sum(), starts, lengths, samples), 0
            if waited > 3 and best[0] < 1e-7:
                break
            is_poor = errors > max(_TOLERANCE / np.sqrt(len(errors)), 1e-3 * errors.max())
            # If SciPy has found a narrow peak and we have not, the longest intervals are divided.
            is_poor = is_poor if is_poor.any() or is_same else lengths == lengths.max()
            is_poor &= integrand.can_divide(starts, lengths)
            if not is_poor.any() or len(starts) + 3 * is_poor.sum() > _MOST_INTERVALS:
                break
            new = subdivided(starts[is_poor], lengths[is_poor], 4)
            if not np.isfinite(more := self._sampled(*new)).all():
                break
            pairs = zip((starts, lengths, samples), (*new, more), strict=True)
            joined = [np.concatenate([x[~is_poor], y]) for x, y in pairs]
            starts, lengths, samples = (x[np.argsort(joined[0])] for x in joined)
        self.has_converged, (_, starts, lengths, samples) = best[0] < 1e-5, best
        u = (starts[:, None] + lengths[:, None] * _NODES).ravel()
        kept = ~np.isin(u, self._void)
        self.u, self.weights = u[kept], (lengths[:, None] * _WEIGHTS / 2).ravel()[kept]
        self.samples = np.split(samples.reshape(len(u), -1)[kept], 2, axis=1)

    def _sampled(self, starts: NDArray, lengths: NDArray) -> NDArray:
        u = (starts[:, None] + lengths[:, None] * _NODES).ravel()
        drift = [] if self._drifts is None else [(0 * self._drifts, self._drifts)]
        parts = self.probe.pushed(lambda values, *d: self.integrand(values, u, *d), *drift)
        both = np.concatenate(parts, 1)
        # Far out, an integrand that has died away may overflow. The value's check covers the rest.
        is_far = np.isinf(self.integrand.plain_ends).any() | ~parts[0].any(1)
        is_void = is_far & ~np.isfinite(both).all(1)
        both[is_void], self._void = 0, np.append(self._void, u[is_void])
        return both.reshape(len(starts), _COUNT, -1)

    def moving_jump(self) -> float | None:
        def rate(u: NDArray, shift: Array) -> Array:
            drift = None if self._drifts is None else shift * self._drifts
            return self.integrand(self.probe.moved(shift), u, drift)

        order = self.integrand.call.closure.order
        u = jumps.moving_jump(rate, self.u, self.samples, self.probe.nudge, order)
        ends = self.integrand.plain_ends
        return None if u is None else float(self.integrand.points(ends, np.array([u]))[0][0])


def _rule_for(call: Call, ends: Array, value: NDArray, error: float) -> tuple[_Rule, float | None]:
    """The rule, and the place of a jump that moves."""
    may_be_tied = False
    if isinstance(ends, Tensor) and plain_value(ends)[0] != plain_value(ends)[-1]:
        try:
            rule = _Rule(_Integrand(call, False), value, error)
            if rule.has_converged and rule.moving_jump() is None:
                return rule, None
            may_be_tied = not rule.has_converged
        except (ConversionError, NotImplementedError) as refusal:
            forgive(refusal)
    rule = _Rule(_Integrand(call, True), value, error)
    if may_be_tied and not rule.has_converged:
        rule = _Rule(_Integrand(call, False), value, error, is_tied=True)
    if not rule.has_converged:
        raise NoDerivative(
            "the integral of its derivative does not converge: remove any strong singularity by a "
            "substitution, and end an oscillating integral at a finite bound"
        )
    return rule, rule.moving_jump()


def quad_rule(call: Call) -> Any:
    result, closure = call.run(), call.closure
    value, error = np.ravel(result[0]), float(abs(result[1]))
    ends = _Integrand(call, False).ends()
    try:
        with isolated():
            rule, jump = _rule_for(call, ends, value, error)
    except NoDerivative as reason:
        message = f"the result of {call.name} has no derivative, because {reason}"
        return implicit.failing(closure, message)(result[0]), *result[1:]
    if jump is not None:
        doubt(
            f"{call.name}'s function, or its slope, jumps at {jump:.6g}, at a place that depends "
            "on what is being differentiated, and the derivative misses the shift of that place. "
            "Give it in `points`, or smooth the jump, as with tanh."
        )
    integrand = rule.integrand
    with np.errstate(all="ignore"):
        total = rule.weights @ integrand(None, rule.u)
    if integrand.is_still and isinstance(ends, Tensor):
        for name, sign in (("a", -1), ("b", 1)):
            bound = implicit.as_reals(lifted(call[name]))
            if np.isfinite(at := plain_value(bound)).all():
                start = np.zeros((1, len(total)))
                total = total + sign * advanced(
                    lambda t, _: integrand.weighted(None, t), at, start, bound - at, closure.order
                )
    return implicit.like(result[0], total), *result[1:]
