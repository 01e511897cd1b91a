"""Notices when a second derivative is wrong because it is taken exactly at a kink.

At a kink an op takes a conventional slope, such as 0 for `abs`. In `abs(x) ** 2` the kink cancels,
and the true second derivative at 0 is 2. It comes from the square of the slope, which is 1 on both
sides and 0 by convention. No choice of one slope can give both derivatives.

So where an op under two derivatives lands on a kink, its result `u` becomes `u + tilt(d)`. Here `d`
is the op at a point just beside the kink, less `u`, so its slope is a one-sided slope less the
conventional one. `tilt` is zero, with a slope of zero. But the outer derivative also works in two
further lanes of a batch, in which that slope is +1 and -1:

    lane 0: the conventional result, which the user gets
    the mean of lanes 1 and 2, less lane 0: the term that goes with the square of the slope

If that term is not zero, the call warns. It is zero for a penalty such as `abs(w).sum()`, for a tie
that no input can break, and for the maximum that a softmax subtracts. The lanes are opened only
when a derivative really crosses a kink, so other programs pay only for the test of a tie.
"""

import functools
from collections.abc import Hashable, Sequence
from typing import Protocol, TypeGuard

import numpy as np

from autograd.core.op import Op
from autograd.core.partial import Gradient, Partial, value_of
from autograd.core.plain import is_inexact
from autograd.core.tensor import ACTIVE, Tensor, current, doubt, enclosing
from autograd.core.types import Array, OpArgument, Outputs
from autograd.engine.batching import Batch
from autograd.ops.elementwise.selection import where
from autograd.ops.elementwise.tilts import anywhere, inner_tilt, outer_tilt
from autograd.ops.families import constant, zeros
from autograd.ops.shape import stop_gradient

_SLOPES = np.array([0, 1, -1], np.int8)  # The slope of `tilt` in each lane.
_MESSAGE = (
    "a second derivative was taken exactly at a kink of {}, where the conventional slope does not "
    "give the true one. Write the smooth function itself, such as x ** 2 for abs(x) ** 2 or "
    "np.logaddexp(0, z) for a logistic loss, or move the point off the kink."
)


class Lanes:
    """The batch of three in which one trace works out its derivative, once that crosses a kink."""

    def __init__(self, is_nested: bool) -> None:
        self.is_nested = is_nested
        self.factors: dict[Hashable, tuple[float, object]] = {}  # See `_factor`.
        self._batch: Batch | None = None
        self._kink = ""  # The name of the op that opened the lanes.

    @property
    def are_open(self) -> bool:
        return self._batch is not None

    def tilted(self, d: Array, kink: str, may_open: bool) -> Array:
        """The derivative `d`, times each lane's slope. It is zero while the lanes are closed."""
        if self._batch is None:
            if not may_open or not anywhere(d != 0):
                return zeros(d.shape, d.dtype, d)
            self._batch, self._kink = Batch(len(_SLOPES)), kink
        slope = self._batch.hide(constant(_SLOPES, d))
        return where(slope != 0, slope * d, 0)

    def crossed(self, d: Array, kink: str, may_open: bool) -> Array:
        """The rule of `outer_tilt`. Three lanes cannot vouch for a third derivative."""
        if not self.is_nested:
            return self.tilted(d, kink, may_open)
        if may_open and anywhere(d != 0):
            doubt(_MESSAGE.format(kink))
        return zeros(d.shape, d.dtype, d)

    def merged(self, derivatives: Sequence[Gradient]) -> list[Gradient]:
        """Lane 0 of each derivative. It warns if the other lanes show that lane 0 is wrong."""
        found, triples, batch = list(derivatives), [], self._batch
        for k, d in enumerate(derivatives):
            value = value_of(d)
            if isinstance(value, Tensor) and current(value).traced_by is batch:
                triples.append(lanes := batch.reveal(value))
                first = lanes[0]
                if self.is_nested:  # The outer derivative has yet to square the slope.
                    first = first + outer_tilt(lanes[1] - first, None, self._kink, True)
                found[k] = Partial(first, _lane_0(batch, d.live)) if type(d) is Partial else first
        if triples and not self.is_nested and _lanes_differ(triples):
            doubt(_MESSAGE.format(self._kink))
        return found

    def close(self) -> None:
        self._batch = None


def _lane_0(batch: Batch, live: Array | None) -> Array | None:
    return batch.reveal(live)[0] if isinstance(live, Tensor) else live


def _lanes_differ(triples: Sequence[Array]) -> bool:
    """Whether the mean of lanes 1 and 2 differs from lane 0 by more than rounding."""
    scale = functools.reduce(np.maximum, [np.max(abs(x), initial=0) for x in triples])
    tolerance = scale * max(float(np.finfo(x.dtype).eps) for x in triples) ** 0.5
    gaps = [abs((x[1] + x[2]) / 2 - x[0]) for x in triples]
    return any(anywhere(np.logical_not(gap <= tolerance)) for gap in gaps)


class _Differentiating(Protocol):
    """The part of `differentiating.Differentiating` that this module, which it imports, uses."""

    is_nested: bool

    @property
    def lanes(self) -> Lanes: ...
    def process_smooth(self, op: Op, args: Sequence[OpArgument]) -> Outputs: ...
    def owns(self, x: object) -> TypeGuard[Tensor]: ...
    def note_of(self, t: Tensor) -> object: ...


def process(trace: _Differentiating, op: Op, args: Sequence[OpArgument]) -> Outputs:
    """Apply an op that has kinks, or is `outer_tilt`, and let `trace` differentiate it."""
    if op is outer_tilt:
        return trace.process_smooth(op, (args[0], trace.lanes, *args[2:]))
    out = trace.process_smooth(op, args)
    for outer in enclosing(ACTIVE.get()):
        outer.differentiated_kink(trace.is_nested)
    if not trace.is_nested or not _is_own(out, trace):
        return out
    assert op.kink is not None
    with np.errstate(all="ignore"):
        primals = [x.primal if _is_own(x, trace) else x for x in args]
        at_kink = op.kink(out.primal, *primals) & np.isfinite(out.primal)
        if not anywhere(at_kink):
            return out
        beside = [_nudged(x, k) if _is_own(x, trace) else x for k, x in enumerate(args)]
        difference = where(at_kink, trace.process_smooth(op, beside) - out, 0)
        return out + inner_tilt(difference * _factor(trace, op, args), trace.lanes, op.name, False)


def _is_own(x: object, trace: _Differentiating) -> TypeGuard[Tensor]:
    return trace.owns(x) and is_inexact(x)


def _nudged(x: Tensor, position: int) -> Array:
    """`x`, with each element moved by a small amount of its own, which breaks any tie."""
    limits, rng = np.finfo(x.dtype), np.random.default_rng(position)
    steps = rng.uniform(1, 2, x.shape) * rng.choice([-1, 1], x.shape) * float(limits.eps) ** 0.5
    size = abs(stop_gradient(x.primal)) + float(limits.tiny) ** 0.5
    return x + size * constant(np.asarray(steps, limits.dtype), x)


def _factor(trace: _Differentiating, op: Op, args: Sequence[OpArgument]) -> float:
    """A factor that keeps two kinks from cancelling by chance. A repeated op gets the same one."""
    notes = [trace.note_of(x) for x in args if _is_own(x, trace)]
    factors = trace.lanes.factors
    fresh = 1 + len(factors) * 0.618 % 1  # Steps of the golden ratio stay far apart.
    # The notes are stored too, so that no other object can take their ids.
    return factors.setdefault((op, *map(id, notes)), (fresh, notes))[0]
