"""Calls a function of one point on many points at once, as `vmap` does, whatever its code.

If it branches on a value, the points are divided by the outcome, and each group has its own call.
If it cannot take a batch at all, it is called for each point in turn.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from autograd.core.errors import forgive
from autograd.core.op import Op
from autograd.core.tensor import Tensor, decided
from autograd.core.types import Array, NDArray, OpArgument, Outputs
from autograd.engine.batching import Batch
from autograd.ops.shape import clone
from autograd.overloads.scipy.solvers.closures import Closure

_MOST_ELEMENTS = 2**22


class _Divided(BaseException):
    """Ends a call, past any `except Exception`. Points with equal `labels` can go together."""

    def __init__(self, labels: NDArray | None) -> None:
        self.labels = labels


class _Points(Batch):
    def decide(self, t: Tensor) -> Any:
        values = decided(t.primal)
        rows = values.reshape(self.size, -1)
        if np.all(rows == rows[0]):
            return values[0]
        raise _Divided(np.unique(rows, axis=0, return_inverse=True)[1].ravel())

    def convert(self, t: Tensor, how: str) -> NoReturn:
        raise _Divided(None)

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        if self.size > 1 and self.size * max(getattr(x, "size", 1) for x in args) > _MOST_ELEMENTS:
            raise _Divided(np.arange(self.size) * 4 // self.size)
        return super().process(op, args)


class Mapped:
    """`fn(t, *arrays)` for each number `t` of a vector, and the same row of each of the arrays."""

    def __init__(self, fn: Callable[..., Array], closure: Closure) -> None:
        self._fn, self._closure, self._loops = fn, closure, False

    def __call__(self, values: Sequence[Array] | None, t: Array, *arrays: Array) -> Array:
        """`values` stand in for the tracked ones that the function can reach."""
        if not self._loops and len(t) > 1:
            try:
                with _Points(len(t)) as batch, self._closure.aside(values):
                    time = batch.hide(t)
                    time.is_weak = True
                    return batch.reveal(self._fn(time, *map(batch.hide, arrays)))
            except _Divided as division:
                labels = division.labels
            except Exception as error:  # If it is the function's own, the loop raises it again.
                forgive(error)
                labels = None
            if labels is not None:
                groups = [np.flatnonzero(labels == k) for k in np.unique(labels)]
                parts = [self(values, t[k], *[x[k] for x in arrays]) for k in groups]
                return np.concatenate(parts)[np.argsort(np.concatenate(groups))]
            self._loops = True
        times = t if isinstance(t, Tensor) else t.tolist()
        with self._closure.aside(values):
            return np.stack([clone(self._fn(*point)) for point in zip(times, *arrays, strict=True)])
