"""Compares large arrays cheaply, by a sample of their elements. A change elsewhere goes unseen.

There are two uses. With `mark` and `changed`, the tape checks that nobody has written to an array
that it saved without copying. With `Glimpse` and `agree`, `recompute` checks that two runs on a GPU
gave the same values, apart from rounding.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from .arrays import as_bytes, same_bytes, without_repeats
from .devices import at, device_of, on_device, using
from .types import NDArray

_SAMPLES = 127
Mark: TypeAlias = bytes | NDArray


def sample(x: NDArray) -> bytes:
    """The bytes of about a hundred elements, spread over a non-empty array."""
    if type(x) is np.ndarray and 0 in x.strides:
        x = without_repeats(x)
    step = x.size // _SAMPLES | 1  # `| 1` makes the step odd, and so never zero.
    if on_device(x):
        return bytes(_device_sample(x).tobytes())
    flat = x.reshape(-1) if x.flags.c_contiguous else x.flat
    return bytes(flat[::step].tobytes() + flat[x.size - 1].tobytes())


def _spread(x: NDArray) -> NDArray:
    """A vector of about a hundred of the elements of `x`, which must be on the current GPU."""
    if x.flags.c_contiguous or x.flags.f_contiguous:
        flat = (x if x.flags.c_contiguous else x.T).reshape(-1)
        return flat[:: -(x.size // _SAMPLES | 1)].copy()
    per_axis = math.ceil(_SAMPLES ** (1 / x.ndim))
    return x[tuple(slice(None, None, -(n // per_axis | 1)) for n in x.shape)].copy().reshape(-1)


def mark(x: NDArray) -> Mark:
    """A sample of `x` for `changed`. On a GPU it stays there, so that the host need not wait."""
    return _device_sample(x) if on_device(x) else sample(x)


def _device_sample(x: NDArray) -> NDArray:
    with at(x):
        return as_bytes(_spread(x))


def changed(marked: Sequence[tuple[NDArray, Mark]]) -> Iterator[NDArray]:
    """The arrays that no longer match their marks. If all match, it waits once for each GPU."""
    groups: dict[str, list[tuple[NDArray, NDArray]]] = {}
    for x, before in marked:
        if not isinstance(before, bytes):
            groups.setdefault(device_of(x), []).append((x, before))
        elif sample(x) != before:
            yield x
    for device, pairs in groups.items():
        with using(device):
            old, new = [before for _, before in pairs], [_device_sample(x) for x, _ in pairs]
            same = same_bytes(np.concatenate(old), np.concatenate(new))
        if not same:
            yield from (x for x, before in pairs if not same_bytes(_device_sample(x), before))


class Glimpse:
    """A sample of an array on a GPU, which stays on that GPU.

    `==` compares only the arrays' shapes, dtypes and devices, so it never waits for the GPU.
    `agree` compares the sampled values.
    """

    def __init__(self, x: NDArray) -> None:
        self.kind = x.shape, x.dtype, device_of(x)
        with at(x):
            self.values = _spread(x if x.flags.c_contiguous else x.copy())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Glimpse) and self.kind == other.kind

    def differs(self, other: "Glimpse") -> NDArray:
        """Whether the two samples differ by more than rounding, as a boolean on the GPU.

        Atomic additions happen in any order, so two runs of one function may round differently.
        """
        a, b = self.values, other.values
        if a.dtype.kind not in "fc":
            return (a != b).any()
        tolerance = np.where(np.isfinite(a), abs(a), 0).max() * math.sqrt(np.finfo(a.dtype).eps)
        return (~((a == b) | (abs(a - b) <= tolerance) | (np.isnan(a) & np.isnan(b)))).any()


def agree(found: Sequence[object], expected: Sequence[object]) -> bool:
    """Whether two lists are equal, and each pair of `Glimpse`s in them has nearly the same values.

    The host waits once for each GPU.
    """
    if found != expected:
        return False
    flags: dict[str, list[NDArray]] = {}
    for a, b in {id(a): (a, b) for a, b in zip(found, expected, strict=True)}.values():
        if type(a) is Glimpse and type(b) is Glimpse and a.values.size:
            with at(a.values):
                flags.setdefault(a.kind[2], []).append(a.differs(b))
    for device, each in flags.items():
        with using(device):
            if np.stack(each).any():
                return False
    return True
