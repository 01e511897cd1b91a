"""What a solver's function has stored in attributes and arrays, once the solve is over.

SciPy's own run leaves plain values there. A value that came from the unknowns belongs to SciPy's
last trial, and has no derivative. It keeps SciPy's value and gets a derivative of NaN, so that
`model.flux` after a solve cannot pass for a constant.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd.core.tensor import Tensor, current, raw, twin
from autograd.core.types import Array, NDArray
from autograd.engine.mutation import buffers
from autograd.engine.mutation.shadows import SHADOWS
from autograd.kernels import backend

_MOST_COPIED = 2**16  # A larger array is not copied, so the further calls may leave their values.


def _value_of(x: Any) -> Array:
    return current(x) if isinstance(x, Tensor) else buffers.read(x)


class Workspaces:
    """The arrays that a function can reach, and may write to."""

    def __init__(self) -> None:
        self.arrays: dict[int, Any] = {}  # Each is a Tensor or a plain array, by its id.
        self._first: dict[int, Tensor] = {}  # The Tensors as they were before the solve.
        self._final: dict[int, NDArray] = {}  # The arrays' values after SciPy's run.
        self._varying: dict[int, NDArray] = {}  # The elements that came from the unknowns.

    def meet(self, x: Any) -> None:
        if type(x) is np.ndarray and x.dtype.kind in "biufc" and backend.is_writable(x):
            self.arrays[id(x)] = x
        elif type(x) is Tensor and x.ndim and backend.on_host(raw(x)):
            self.arrays[id(x)], self._first[id(x)] = x, twin(current(x))

    def _in_use(self, stand_ins: dict[int, Any]) -> Iterable[tuple[int, NDArray]]:
        pairs = ((key, stand_ins.get(key, x)) for key, x in self.arrays.items())
        return [(key, x) for key, x in pairs if type(x) is np.ndarray]

    def keep(self, stand_ins: dict[int, Any]) -> None:
        """SciPy's run is ending. `stand_ins` has the array that it used for each Tensor."""
        for key, x in self._in_use(stand_ins):
            if x.size <= _MOST_COPIED:
                self._final.setdefault(key, x.copy())

    def watch(self, stand_ins: dict[int, Any]) -> None:
        """A call is ending in which only the unknowns were tracked."""
        for key, t in stand_ins.items():
            if key in self.arrays and buffers.is_tracked(t):  # All its elements count as tracked.
                differs = raw(current(t)) != raw(self._first[key])
                changed = differs.any(tuple(range(differs.ndim - t.ndim)))  # It may be a batch.
                self._varying[key] = self._varying.get(key, False) | changed
        for key, x in self._in_use(stand_ins) if SHADOWS else ():
            if buffers.holds_tracked(x):  # A tracked element holds a NaN as its placeholder.
                self._varying[key] = self._varying.get(key, False) | np.isnan(x)

    def has_written_tensor(self) -> bool:
        """Whether the function has been seen to write to a Tensor."""
        return any(
            key in self._varying or (key in self._final and self._has_changed(key))
            for key, x in self.arrays.items()
            if isinstance(x, Tensor)
        )

    def _has_changed(self, key: int) -> bool:
        return bool(raw(_value_of(self.arrays[key])).tobytes() != self._final[key].tobytes())

    def settle(self, undefined: Callable[[NDArray], Array]) -> None:
        """Undo the writes of the further calls, and make what varied `undefined`."""
        for key in self._final.keys() | self._varying.keys():
            if key not in self._varying and not self._has_changed(key):
                continue
            now = raw(value := _value_of(x := self.arrays[key]))
            final = self._final.get(key, now)
            changed = (now != final) & ((now == now) | (final == final))
            lost = (changed & isinstance(value, Tensor)) | self._varying.get(key, False)
            writes: Sequence[tuple[NDArray, Callable[[NDArray], Array]]]
            writes = (changed & ~lost, np.asarray), (lost, undefined)
            for mask, make in [pair for pair in writes if pair[0].any()]:
                if isinstance(x, Tensor):
                    x[mask] = make(final[mask])
                else:
                    buffers.put(x, mask, make(final[mask]))
