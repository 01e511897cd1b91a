"""The functions of `numpy.fft`. Each transform is a series of ops that take one axis each."""

import operator
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array, Axes
from autograd.ops.array.indexing import ALL, getitem
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import zeros
from autograd.ops.shape import concatenate
from autograd.ops.signal import fourier
from autograd.overloads.arguments import AxisLike, Out, one_axis, shape_from
from autograd.overloads.protocols import deliver

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None


def _resized(x: Array, n: int, axis: int) -> Array:
    """`x`, cut or padded with zeros to the length `n`.

    This is not left to the transform, so that the samples that are cut off count as discarded.
    """
    missing = n - x.shape[axis]
    if missing <= 0:
        return getitem(x, (*(ALL,) * axis, slice(n))) if missing else x
    shape = (*x.shape[:axis], missing, *x.shape[axis + 1 :])
    return concatenate(axis, x, zeros(shape, x.dtype, x))


def _along(op: Op, x: Array, n: int | None, axis: int, norm: str | None) -> Array:
    """The transform of `n` points along one axis. The input of `irfft` is half a spectrum."""
    axis, halved = one_axis(axis, x.ndim), op is fourier.irfft
    if n is None:
        n = 2 * (x.shape[axis] - 1) if halved else x.shape[axis]
    n = operator.index(n)
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    return op(_resized(x, n // 2 + 1 if halved else n, axis), n, axis, norm)


def _opposite(norm: Norm) -> str:
    """The `norm` that gives the same scale to a transform in the opposite direction."""
    if norm not in fourier.OPPOSITE:
        raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    return fourier.OPPOSITE[norm]


def _one_axis(op: Op, hermitian: bool = False) -> Callable[..., Array]:
    """A function such as `fft`. `hfft` and `ihfft` are `hermitian`: they conjugate around `op`."""

    def transform(
        a: ArrayLike, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None
    ) -> Array:
        if hermitian:
            return deliver(conj(_along(op, conj(as_array(a)), n, axis, _opposite(norm))), out)
        return deliver(_along(op, as_array(a), n, axis, norm), out)

    return transform


def _several_axes(last: Op, others: Op, default_axes: Axes | None) -> Callable[..., Array]:
    """A function such as `fftn`. It has `last` for the last axis and `others` for the rest."""

    def transform(
        a: ArrayLike,
        s: Sequence[int | None] | None = None,
        axes: Sequence[int] | None = default_axes,
        norm: Norm = None,
        out: Out = None,
    ) -> Array:
        a = as_array(a)
        if s is not None and (axes is None or None in s):
            # Both forms are deprecated. A call on one element lets NumPy warn or raise.
            ones = [n if n is None else 1 for n in s]
            np.fft.fftn(np.ones((1,) * a.ndim), ones, axes)  # type: ignore[arg-type]
        axes = range(-(a.ndim if s is None else len(s)), 0) if axes is None else axes
        if s is None:
            s = [a.shape[k] for k in axes]
            if last is fourier.irfft:
                s = [*s[:-1], None]
        if len(s) != len(axes):
            raise ValueError(f"s has {len(s)} lengths, but there are {len(axes)} axes")
        if last is not others and not len(axes):
            raise IndexError("a real transform needs an axis")
        steps = [(a.shape[k] if n == -1 else n, k) for n, k in zip(s, axes, strict=True)]
        # `rfft` must come first, while the data is real, and `irfft` must come last.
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
implements(np.fft.hfft)(_one_axis(fourier.irfft, hermitian=True))
implements(np.fft.ihfft)(_one_axis(fourier.rfft, hermitian=True))


def _shift(direction: int) -> Callable[..., Array]:
    def shift(x: ArrayLike, axes: AxisLike | None = None) -> Array:
        x = as_array(x)
        axes = shape_from(range(x.ndim) if axes is None else axes)
        return np.roll(x, [direction * (x.shape[k] // 2) for k in axes], axes)

    return shift


implements(np.fft.fftshift)(_shift(1))
implements(np.fft.ifftshift)(_shift(-1))
