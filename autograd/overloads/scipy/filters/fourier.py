"""The transforms behind `scipy.fft` and `scipy.fftpack`.

SciPy's Python pads, crops and chooses the scale. It passes that on as `inorm`: the result is
divided by the length to the power of `inorm / 2`.
"""

import functools
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import scipy.fft

from autograd.core.op import Kind, Op
from autograd.core.types import Array, ArrayType, NDArray, Shaped
from autograd.ops.families import batch_by_shifting, linear
from autograd.ops.results import probed_dtype
from autograd.overloads.scipy.arrays import gather, with_ndim
from autograd.overloads.scipy.stand_ins import private, stands_in, store
from autograd.source import routes
from autograd.source.calls import prepare
from autograd.source.lifting import Lifter, lifted

# For each `inorm`, the `norm` that gives it to a forward transform.
_NORMS: tuple[Literal["backward", "ortho", "forward"], ...] = ("backward", "ortho", "forward")


def _compiled(name: str) -> list[Any]:
    return private(f"fft._pocketfft.pypocketfft:{name}", f"fft._duccfft.pyduccfft:{name}")


@routes.route(*[f for f in vars(scipy.fft).values() if type(f) is type(scipy.fft.fft)])
def _multimethod(f: Any, args: routes.Args, kwargs: routes.Kwargs) -> routes.Thunk | None:
    """A public function is a compiled dispatcher. Tracked values go to SciPy's own backend."""
    lift = Lifter()
    lift((args, kwargs))
    if not lift.has_tracked():
        return None
    return prepare(scipy.fft._backend._ScipyBackend.__ua_function__, f, args, kwargs)


@stands_in(*_compiled("c2c"))
def _complex_to_complex(
    x: Array, axes: Sequence[int], forward: bool, inorm: int, out: object, workers: int
) -> Array:
    if forward:
        return np.fft.fftn(x, axes=axes, norm=_NORMS[inorm])
    return np.fft.ifftn(x, axes=axes, norm=_NORMS[2 - inorm])


@stands_in(*_compiled("r2c"))
def _real_to_complex(
    x: Array, axes: Sequence[int], forward: bool, inorm: int, out: object, workers: int
) -> Array:
    spectrum = np.fft.rfftn(x, axes=axes, norm=_NORMS[inorm])
    return spectrum if forward else np.conj(spectrum)


@stands_in(*_compiled("c2r"))
def _complex_to_real(
    x: Array, axes: Sequence[int], last: int, forward: bool, inorm: int, out: object, workers: int
) -> Array:
    lengths = [*[x.shape[k] for k in axes[:-1]], last]
    return np.fft.irfftn(np.conj(x) if forward else x, lengths, axes, _NORMS[2 - inorm])


@stands_in(*_compiled("r2r_fftpack"))
def _packed(
    x: Array, axes: Sequence[int], packs: bool, forward: bool, inorm: int, out: object, workers: int
) -> Array:
    """FFTPACK keeps half a spectrum as reals: the mean, and then real and imaginary parts."""
    x = np.moveaxis(x, axes[0], 0)
    n = x.shape[0]
    if packs:
        half = np.fft.rfft(x, axis=0, norm=_NORMS[inorm])
        place = np.arange(1, n + 1)
        is_real = with_ndim((place == 1) | (place % 2 == 0), x.ndim)
        y = np.where(is_real, gather(half.real, place // 2), gather(half.imag, place // 2))
    else:
        zero = np.zeros((1, *x.shape[1:]), x.dtype)
        pairs = np.concatenate([x[:1], zero, x[1:], zero[n % 2 :]])
        y = np.fft.irfft(pairs[::2] + 1j * pairs[1::2], n, 0, _NORMS[2 - inorm])
    return np.moveaxis(y, 0, axes[0])


def _trigonometric(x: NDArray, axis: int, name: str, kind: int, inorm: int, ortho: bool) -> NDArray:
    return getattr(scipy.fft, name)(x, kind, axis=axis, norm=_NORMS[inorm], orthogonalize=ortho)


def _halved_ends(x: Array, axis: int, name: str, kind: int) -> Array:
    """The weights that a transform gives to its samples, by which it falls short of symmetry."""
    weights = np.ones(x.shape[axis], np.finfo(x.dtype).dtype)
    weights[{("dct", 1): [0, -1], ("dct", 3): [0], ("dst", 3): [-1]}.get((name, kind), [])] = 0.5
    return with_ndim(weights, x.ndim - axis)


def _transposed(g: Array, axis: int, name: str, kind: int, inorm: int, ortho: bool) -> Array:
    dual = {2: 3, 3: 2}.get(kind, kind)
    if ortho:
        return trigonometric(g, axis, name, dual, inorm, True)
    y = trigonometric(g / _halved_ends(g, axis, name, dual), axis, name, dual, inorm, False)
    return y * _halved_ends(g, axis, name, kind)


def _result(x: Shaped, *options: object) -> ArrayType:
    return ArrayType(x.shape, probed_dtype(_trigonometric, x, 0, "dct", 2, 0, False))


# The cosine or sine transform, as `name` says, of type `kind` along one axis.
trigonometric: Op = linear(
    "scipy_trigonometric",
    _trigonometric,
    _transposed,
    kind=Kind.GENERAL,
    result=_result,
    spread=lambda live, axis: live.any(axis=axis, keepdims=True),
    batch=batch_by_shifting(1),
)


def _real_to_real(
    name: str,
    x: Array,
    kind: int,
    axes: Sequence[int],
    inorm: int,
    out: Array | None,
    workers: int,
    ortho: bool | None = None,
) -> Array:
    y, ortho = lifted(x), inorm == 1 if ortho is None else bool(ortho)
    for axis in axes:
        y = trigonometric(y, int(axis) % y.ndim, name, int(kind), inorm, ortho)
    if out is not None and out is not x:  # The parts of a complex result are written one by one.
        store(out, y)
    return y


for _name in ("dct", "dst"):
    stands_in(*_compiled(_name), writes="x out")(functools.partial(_real_to_real, _name))
