"""Convolutions and pooling in native code, against sums over explicit indices."""

import os

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import autograd as ag
from autograd import nn
from autograd.kernels import cpu
from autograd.kernels.windows import Window
from autograd.ops.signal.conv2d import conv2d, conv2d_to_filters, conv2d_to_image
from autograd.ops.signal.patches import fold, unfold, window_spread, window_sum
from tests.checks import assert_same
from tests.native import in_native_code

pytestmark = pytest.mark.usefixtures("native")
EXAMPLES = int(os.environ.get("NATIVE_EXAMPLES", "20"))
# Each dtype costs a run of the C compiler, and the two floating ones share all their source.
PATCH_DTYPES = ["float32", "bool", *["float64"] * ("NATIVE_EXAMPLES" in os.environ)]


@st.composite
def windows(draw):
    def axis():
        taps, stride, dilation = (draw(st.integers(1, most)) for most in (5, 4, 3))
        padding = draw(st.integers(0, 4))
        least = max(1, (taps - 1) * dilation + 1 - 2 * padding)
        return least + draw(st.integers(0, 35)), taps, stride, padding, dilation

    return Window(*zip(axis(), axis(), strict=True))


def natively(fn, *xs):
    """The results of `fn` from a program that never calls NumPy. They must repeat exactly."""
    compiled = ag.jit(fn)
    with in_native_code(2):
        first, second = compiled(*xs), compiled(*xs)
    assert " 0 calls to NumPy" in compiled.explain(*xs)
    for a, b in zip(first, second, strict=True):
        np.testing.assert_array_equal(a, b)
    return first


def pixels(window):
    """For each tap and window, the number of its pixel. The padding comes after the last pixel."""
    numbers = np.arange(np.prod(window.image)).reshape(window.image)
    padded = np.pad(numbers, [(n, n) for n in window.padding], constant_values=numbers.size)
    extent = [(k - 1) * d + 1 for k, d in zip(window.kernel, window.dilation, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(padded, extent)
    view = view[tuple(slice(None, None, n) for n in (*window.stride, *window.dilation))]
    return np.moveaxis(view.reshape(*view.shape[:2], -1), 2, 0)


def gathered(x, window, fill=0):
    flat = x.reshape(*x.shape[:-2], -1)
    return np.concatenate([flat, np.full_like(flat[..., :1], fill)], -1)[..., pixels(window)]


def scattered(patches, window):
    flat = np.zeros((*patches.shape[:-3], np.prod(window.image) + 1), patches.dtype)
    np.add.at(flat, (..., pixels(window)), patches)
    return flat[..., :-1].reshape(*flat.shape[:-1], *window.image)


def check_convolutions(x, w, y, window, groups):
    def all_three(x, w, y):
        pairs = {conv2d: (x, w), conv2d_to_image: (w, y), conv2d_to_filters: (x, y)}
        return [op(*pair, window, groups) for op, pair in pairs.items()]

    count, dtype = len(x), np.result_type(x, w)
    patches = gathered(x.astype(float), window).reshape(count, groups, -1, y[0, 0].size)
    filters = w.astype(float).reshape(groups, len(w) // groups, -1)
    outputs = y.astype(float).reshape(count, groups, -1, y[0, 0].size)
    with np.errstate(invalid="ignore"):
        taps = np.einsum("gok,ngop->ngkp", filters, outputs)
        expected = [
            np.einsum("gok,ngkp->ngop", filters, patches).reshape(y.shape),
            scattered(taps.reshape(*x.shape[:2], -1, *y.shape[2:]), window),
            np.einsum("ngop,ngkp->gok", outputs, patches).reshape(w.shape),
        ]
        found = natively(all_three, x, w, y)
    assert_same(found, [each.astype(dtype) for each in expected], 50 * np.finfo(dtype).eps)


def operands(window, count, groups, inputs, outputs, dtype="float32"):
    shapes = [
        (count, groups * inputs, *window.image),
        (groups * outputs, inputs, *window.kernel),
        (count, groups * outputs, *window.output),
    ]
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


@settings(max_examples=EXAMPLES)
@given(
    window=windows(),
    sizes=st.tuples(*[st.integers(1, most) for most in (4, 3, 8, 13)]),
    dtype=st.sampled_from(["float32", "float64"]),
)
@example(Window((2, 1100), (2, 3), padding=(0, 1)), (1, 1, 2, 2), "float32")  # Rows are cut.
@example(Window((20, 19), (17, 17)), (2, 1, 2, 3), "float32")  # One channel has several runs.
@example(Window((3, 3), (1, 1)), (5, 1, 170, 7), "float64")  # There are several blocks.
def test_convolutions(window, sizes, dtype):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu.convolution, "_GRAIN", 1)
        check_convolutions(*operands(window, *sizes, dtype), window, sizes[1])


def test_operands_of_other_dtypes_and_layouts_are_copied():
    window = Window((5, 4), (2, 3), padding=(1, 1))
    x, w, y = operands(window, 2, 1, 3, 2, "float64")
    check_convolutions(np.asfortranarray(x), w.astype(np.float32), y, window, 1)


@pytest.mark.parametrize("position", range(3))
def test_a_nan_reaches_only_its_own_terms(position):
    window = Window((7, 9), (3, 3), (1, 2), (1, 0))
    arrays = operands(window, 2, 2, 2, 3)
    arrays[position][0, 0, 0, 0], arrays[position][-1, -1, -1, -1] = np.nan, np.inf
    check_convolutions(*arrays, window, 2)


def test_a_long_sum_of_float32_stays_accurate():
    x, window = np.full((16, 1, 256, 256), 0.1, np.float32), Window((256, 256), (1, 1))
    (total,) = natively(lambda x: [conv2d_to_filters(x, x, window, 1)], x)
    # A lane of the narrowest vector adds 512 terms, and each may cost a quarter of a last place.
    np.testing.assert_allclose(total, x.size * float(x.flat[0]) ** 2, 128 * np.finfo(x.dtype).eps)


@settings(max_examples=EXAMPLES)
@given(window=windows(), dtype=st.sampled_from(PATCH_DTYPES))
def test_patches(window, dtype):
    rng = np.random.default_rng(0)
    x, patches = (rng.normal(size=(2, 2, *s)) for s in (window.image, pixels(window).shape))
    x, patches = (a > 1 if dtype == "bool" else a.astype(dtype) for a in (x, patches))

    def all_four(x, taps):
        folded = fold(taps, window), window_spread(taps[0], window)
        return [unfold(x, window, 1), window_sum(x, window), *folded]

    expected = [np.moveaxis(gathered(x, window, 1), 2, 0), gathered(x, window).sum(2, dtype)]
    expected += [scattered(each, window) for each in (patches, patches[:, :, :1])]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu.patches, "GRAIN", 1)
        assert_same(natively(all_four, x, np.moveaxis(patches, 2, 0).copy()), expected)


def test_the_layers_cancel_a_discarded_nan_and_share_ties():
    conv, pool = nn.Conv2d(2, 4, 2, groups=2, bias=False, seed=0), nn.MaxPool2d(2, 1)

    def loss(x, wanted):
        return np.where(wanted, nn.AvgPool2d(2, 1)(pool(conv(x))), 0).sum()

    def gradients(x, wanted):
        dx, (dw,) = ag.grad(loss, 0, conv.parameters())(x, wanted)
        return dx, dw

    x, wanted = np.ones((1, 2, 4, 6), np.float32), np.arange(3) == 0
    expected = gradients(x, wanted)
    x[..., 4:] = np.nan
    assert_same(natively(gradients, x, wanted), expected)


def test_new_sizes_need_no_new_code():
    def run(count, size, channels):
        window = Window((size, size), (3, 3))
        x, w, _ = operands(window, count, 1, channels, channels)
        natively(
            lambda x, w: [window_sum(conv2d(x, w, window, 1), Window(window.output, (2, 2)))], x, w
        )

    run(1, 5, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(cpu.toolchain, "load")
        run(3, 18, 7)
