"""The searches behind `find_peaks`. They give constant indices, at which the signal is read."""

import functools

import numpy as np

from autograd.core.types import Array
from autograd.overloads.scipy.answers import computed
from autograd.overloads.scipy.arrays import gather
from autograd.overloads.scipy.stand_ins import private, stands_in

_MAXIMA, _BY_DISTANCE, _PROMINENCES = (
    private(f"signal._peak_finding:{name}")[0]
    for name in ("_local_maxima_1d", "_select_by_peak_distance", "_peak_prominences")
)


for _search in (_MAXIMA, _BY_DISTANCE):
    stands_in(_search)(functools.partial(computed, _search))


@stands_in(_PROMINENCES)
def _prominences(x: Array, peaks: Array, wlen: int) -> tuple[Array, Array, Array]:
    _, left, right = computed(_PROMINENCES, x, peaks, wlen)
    return gather(x, peaks) - np.maximum(gather(x, left), gather(x, right)), left, right
