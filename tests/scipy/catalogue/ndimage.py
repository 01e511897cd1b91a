"""The filters and the interpolation of `scipy.ndimage`."""

import numpy as np
from scipy import ndimage as ni

_rng = np.random.default_rng(0)
IMAGE, KERNEL, TAPS = _rng.normal(size=(4, 5)), _rng.normal(size=(2, 3)), _rng.normal(size=4)
AT = np.array([[0.3, 2.6, -1.3, 4.2], [1.2, 3.7, 2.4, 6.6]])
MATRIX, OFFSET = np.array([[0.91, 0.23], [-0.17, 1.07]]), np.array([0.315, -0.425])
CROSS = ni.generate_binary_structure(2, 1)
MODES = "reflect constant nearest mirror wrap grid-constant grid-wrap".split()


def call(name, *args, **options):
    return lambda x: getattr(ni, name)(x, *args, **options), IMAGE


def by_width(f, x, **options):
    return lambda x, width: f(x, float(width), **options), x, 0.8


def in_place(x):
    y = 2 * x
    ni.gaussian_filter(y, 0.6, output=y)
    return y


_CASES = {
    **{
        f"correlate:{mode}": (
            lambda x, w, cval, mode=mode: ni.correlate(x, w, None, mode, cval, (0, 1)),
            *(IMAGE, KERNEL, 0.5),
        )
        for mode in MODES[:5]
    },
    "convolve": (ni.convolve, IMAGE, KERNEL),
    "convolve:complex": (ni.convolve, IMAGE * (1 + 2j), KERNEL + 1j),
    "correlate1d": (lambda x, w: ni.correlate1d(x, w, 0, origin=-1), IMAGE, TAPS),
    "convolve1d": (lambda x, w: ni.convolve1d(x, w, mode="wrap"), IMAGE, TAPS),
    "uniform_filter": call("uniform_filter", (2, 3), mode=["mirror", "nearest"]),
    "uniform_filter1d": call("uniform_filter1d", 3, origin=1),
    "gaussian_filter": (ni.gaussian_filter, IMAGE, np.array([0.8, 1.3])),
    "gaussian_filter:output": (in_place, IMAGE),
    "gaussian_filter1d": (lambda x, s: ni.gaussian_filter1d(x, s, order=2), IMAGE, 0.8),
    "gaussian_laplace": by_width(ni.gaussian_laplace, IMAGE),
    "gaussian_gradient_magnitude": by_width(ni.gaussian_gradient_magnitude, IMAGE),
    **{name: call(name) for name in ("sobel", "prewitt", "laplace", "spline_filter")},
    "spline_filter1d": call("spline_filter1d", 5, mode="reflect"),
    "minimum_filter": call("minimum_filter", footprint=CROSS),
    "maximum_filter": call("maximum_filter", 3),
    "minimum_filter1d": call("minimum_filter1d", 2),
    "maximum_filter1d": call("maximum_filter1d", 3, origin=1),
    "median_filter": call("median_filter", 3),
    "median_filter:vector": (lambda x: ni.median_filter(x.ravel(), 4, origin=1), IMAGE),
    "rank_filter": call("rank_filter", 1, footprint=CROSS, mode="constant"),
    "percentile_filter": call("percentile_filter", 30, 3),
    "grey_dilation": (lambda x, s: ni.grey_dilation(x, structure=s), IMAGE, KERNEL),
    "grey_erosion": (lambda x, s: ni.grey_erosion(x, structure=s), IMAGE, KERNEL),
    **{
        f"map_coordinates:{mode}": (
            lambda x, at, cval, k=k, mode=mode: ni.map_coordinates(x, at, None, k, mode, cval),
            *(IMAGE, AT, 0.5),
        )
        for k, mode in zip((3, 1, 2, 4, 5, 3, 0), MODES, strict=True)
    },
    "shift": (ni.shift, IMAGE, OFFSET),
    "zoom": call("zoom", 1.5, mode="reflect", grid_mode=True),
    "rotate": call("rotate", 25.0),
    "affine_transform": (ni.affine_transform, IMAGE, MATRIX, OFFSET),
    "affine_transform:diagonal": (
        lambda m, offset: ni.affine_transform(IMAGE, np.diag(m), offset, mode="mirror"),
        *(MATRIX, OFFSET),
    ),
    "fourier_shift": (ni.fourier_shift, IMAGE + 1j, OFFSET),
    "fourier_gaussian": by_width(ni.fourier_gaussian, IMAGE + 1j, n=8),
    "fourier_uniform": by_width(ni.fourier_uniform, IMAGE),
    "center_of_mass": (ni.center_of_mass, IMAGE + 3),
}
CASES = {f"ndimage.{name}": case for name, case in _CASES.items()}
