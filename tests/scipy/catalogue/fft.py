"""The transforms of `scipy.fft` and `scipy.fftpack`."""

import numpy as np
from scipy import fft, fftpack

_rng = np.random.default_rng(0)
X = _rng.normal(size=(3, 4))
Z = X + 1j * _rng.normal(size=X.shape)
NORMS = ("backward", "ortho", "forward")


def call(module, name, x, **options):
    return lambda x: getattr(module, name)(x, **options), x


CASES = {
    "fft.fftshift": (fft.fftshift, X),
    "fft.ifftshift": (fft.ifftshift, X),
    "fft.fht": (lambda x: fft.fht(x, 0.2, 0.5), X),
    "fft.ifht": (lambda x: fft.ifht(x, 0.2, 0.5), X),
    "fft.dct:complex": call(fft, "dct", Z, norm="ortho"),
    "fft.fft:overwrite": (lambda z: fft.fft(2 * z, overwrite_x=True), Z),
    **{
        f"fftpack.{name}": call(fftpack, name, Z) for name in "fft ifft fft2 ifftn dct idst".split()
    },
    **{
        f"fftpack.{name}:{n}": call(fftpack, name, X, n=n, axis=0)
        for name in ("rfft", "irfft")
        for n in (3, 4)
    },
}
for _k, _name in enumerate("fft ifft rfft irfft hfft ihfft".split()):
    _x = X if _name in ("rfft", "ihfft") else Z
    CASES[f"fft.{_name}"] = call(fft, _name, _x, n=5, axis=0, norm=NORMS[_k % 3])
    CASES[f"fft.{_name}2"] = call(fft, f"{_name}2", _x)
    CASES[f"fft.{_name}n"] = call(
        fft, f"{_name}n", _x, s=(3, 5), axes=(1, 0), norm=NORMS[_k % 2 + 1]
    )
for _name in ("dct", "idct", "dst", "idst"):
    CASES[f"fft.{_name}n"] = call(fft, f"{_name}n", X, s=(4, 3), norm="ortho")
    for _type in (1, 2, 3, 4):
        CASES[f"fft.{_name}:{_type}"] = call(fft, _name, X, type=_type, norm=NORMS[_type % 3])
