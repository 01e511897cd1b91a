"""The searches behind `find_peaks`. They give constant indices, at which the signal is read."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.types import Array
from autograd.overloads.protocols import run_plain
from autograd.overloads.scipy.arrays import gather
from autograd.overloads.scipy.stand_ins import private, stands_in

_MAXIMA, _BY_DISTANCE, _PROMINENCES = (
    private(f"signal._peak_finding:{name}")[0]
    for name in ("_local_maxima_1d", "_select_by_peak_distance", "_peak_prominences")
)


def _searched(search: Callable[..., object], *args: object) -> Any:
    def on_copies(*plain: object) -> object:  # The routines ask for memory that they could write.
        return search(*[x.copy() if isinstance(x, np.ndarray) else x for x in plain])

    return run_plain(on_copies, args, {}, constant=True)


for _search in (_MAXIMA, _BY_DISTANCE):
    stands_in(_search)(functools.partial(_searched, _search))


@stands_in(_PROMINENCES)
def _prominences(x: Array, peaks: Array, wlen: int) -> tuple[Array, Array, Array]:
    _, left, right = _searched(_PROMINENCES, x, peaks, wlen)
    return gather(x, peaks) - np.maximum(gather(x, left), gather(x, right)), left, right
