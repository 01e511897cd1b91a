"""The functions of `numpy.fft`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array
from autograd.ops.array.indexing import ALL, getitem
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import zeros
from autograd.ops.shape import concatenate
from autograd.ops.signal import fourier
from autograd.overloads.arguments import one_axis, shape_from
from autograd.overloads.protocols import deliver


def _resized(x: Array, n: int, axis: int) -> Array:
    """`x` cut or padded with zeros. Done apart, so that what is cut off counts as discarded."""
    missing = n - x.shape[axis]
    if missing <= 0:
        return getitem(x, (*(ALL,) * axis, slice(n))) if missing else x
    shape = (*x.shape[:axis], missing, *x.shape[axis + 1 :])
    return concatenate(axis, x, zeros(shape, x.dtype, x))


def _along(op: Op, x: Array, n: Any, axis: Any, norm: Any) -> Array:
    axis, halved = one_axis(axis, x.ndim), op is fourier.irfft
    n = operator.index(n) if n is not None else 2 * (x.shape[axis] - 1) if halved else x.shape[axis]
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    return op(_resized(x, n // 2 + 1 if halved else n, axis), n, axis, norm)


def _opposite(norm: Any) -> str:
    if norm not in fourier.OPPOSITE:
        raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    return fourier.OPPOSITE[norm]


def _one_axis(op: Op, mirrored: bool = False) -> Callable[..., Array]:
    """A transform, or if `mirrored` the one for a signal that is Hermitian in its place."""

    def transform(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
        if mirrored:
            return deliver(conj(_along(op, conj(as_array(a)), n, axis, _opposite(norm))), out)
        return deliver(_along(op, as_array(a), n, axis, norm), out)

    return transform


def _several_axes(last: Op, others: Op, default: Any) -> Callable[..., Array]:
    def transform(
        a: Any, s: Any = None, axes: Any = default, norm: Any = None, out: Any = None
    ) -> Array:
        a = as_array(a)
        if s is not None and (axes is None or None in s):  # NumPy's warning, or its error
            ones: Any = [n if n is None else 1 for n in s]
            np.fft.fftn(np.ones((1,) * a.ndim), ones, axes)
        axes = range(-(a.ndim if s is None else len(s)), 0) if axes is None else axes
        if s is None:
            s = [a.shape[k] for k in axes]
            s[-1:] = [None] if last is fourier.irfft else s[-1:]
        if len(s) != len(axes):
            raise ValueError(f"s has {len(s)} lengths, but there are {len(axes)} axes")
        if last is not others and not len(axes):
            raise IndexError("a real transform needs an axis")
        steps = [(a.shape[k] if n == -1 else n, k) for n, k in zip(s, axes, strict=True)]
        for j in range(len(steps))[:: 1 if last is fourier.irfft else -1]:
            a = _along(last if j == len(steps) - 1 else others, a, *steps[j], norm)
        return deliver(a, out)

    return transform


for _last, _others in [
    (fourier.fft, fourier.fft),
    (fourier.ifft, fourier.ifft),
    (fourier.rfft, fourier.fft),
    (fourier.irfft, fourier.ifft),
]:
    implements(getattr(np.fft, _last.name))(_one_axis(_last))
    implements(getattr(np.fft, f"{_last.name}2"))(_several_axes(_last, _others, (-2, -1)))
    implements(getattr(np.fft, f"{_last.name}n"))(_several_axes(_last, _others, None))
implements(np.fft.hfft)(_one_axis(fourier.irfft, mirrored=True))
implements(np.fft.ihfft)(_one_axis(fourier.rfft, mirrored=True))


def _shift(direction: int) -> Callable[..., Array]:
    def shift(x: Any, axes: Any = None) -> Array:
        x = as_array(x)
        axes = shape_from(range(x.ndim) if axes is None else axes)
        return np.roll(x, [direction * (x.shape[k] // 2) for k in axes], axes)

    return shift


implements(np.fft.fftshift)(_shift(1))
implements(np.fft.ifftshift)(_shift(-1))
