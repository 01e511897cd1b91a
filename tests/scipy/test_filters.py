"""The options, edges and errors of SciPy's filters, beyond the examples of the catalogue."""

import itertools

import numpy as np
import pytest
from scipy import fft, ndimage, signal

import autograd as ag
from autograd.scipy import ndimage as our_ndimage
from autograd.scipy import signal as our_signal
from tests import checks

RNG = np.random.default_rng(0)
IMAGE = RNG.normal(size=(4, 5))


def check_affine(f, x):
    """`f` gives SciPy's value, and its gradient is the transpose of its linear part."""
    y, pull = ag.vjp(f, x)
    np.testing.assert_allclose(y, f(x), rtol=1e-10, atol=1e-12, strict=True)
    u, v = RNG.normal(size=y.shape), RNG.normal(size=x.shape)
    assert np.sum(pull(u)[0] * v) == pytest.approx(np.sum(u * (f(v) - f(0 * v))), rel=1e-10)


@pytest.mark.parametrize(
    "mode", "reflect constant nearest mirror wrap grid-constant grid-wrap".split()
)
def test_sampling_on_ties_and_far_outside(mode):
    at = np.r_[np.arange(-14, 19, 0.5), RNG.uniform(-30, 50, 20)][None]
    for order, n in zip(range(6), (5, 5, 1, 36, 2, 5), strict=True):
        check_affine(
            lambda x, k=order: ndimage.map_coordinates(x, at, None, k, mode, 0.7),
            RNG.normal(size=n),
        )
    check_affine(lambda x: ndimage.shift(x, (1.5, -2), None, 2, mode, 0.7), IMAGE)
    check_affine(lambda x: ndimage.convolve(x[0], np.arange(12.0), None, mode, 0.7, -2), IMAGE)


@pytest.mark.parametrize(
    "mode", "constant symmetric edge smooth wrap reflect antisymmetric antireflect line".split()
)
def test_upfirdn_with_a_filter_longer_than_the_signal(mode):
    check_affine(lambda x: signal.upfirdn(np.arange(20.0), x, 2, 3, 0, mode, 0.4), IMAGE)


def test_cosine_and_sine_transforms_with_every_option():
    for f, kind, ortho in itertools.product((fft.dct, fft.idst), (1, 2, 3, 4), (False, True)):
        check_affine(lambda x, f=f, k=kind, o=ortho: f(x, k, orthogonalize=o), IMAGE)


def test_linear_sampling_has_the_inner_slope_at_the_last_sample():
    slope = ag.grad(lambda at: ndimage.map_coordinates([0.0, 1.0, 4.0], [at], order=1).sum())
    assert slope(np.array([0.0, 2.0])).tolist() == [1, 3]


def test_tiny_tangents_of_the_weights_are_not_neglected():
    for w in (IMAGE[:2, :3], IMAGE[:1, :3]):
        tangent = ag.jvp(lambda w: ndimage.correlate(IMAGE, w), (w,), (1e-20 * w,))[1]
        np.testing.assert_allclose(tangent * 1e20, ndimage.correlate(IMAGE, w))


def test_a_nan_that_reaches_only_discarded_outputs_does_no_harm():
    x, w = np.array([1.0, 2.0, 3.0, 4.0, np.nan]), np.array([1.0, 0.5])
    for f in (lambda w: signal.lfilter(w, w[::-1], x), lambda w: ndimage.correlate1d(x, w)):
        assert np.isfinite(ag.grad(lambda w, f=f: f(w)[:3].sum())(w)).all()


def test_an_output_array_takes_the_result_and_its_gradient():
    def f(x):
        out = np.empty(x.shape, np.float32)
        ndimage.uniform_filter(x, 3, out, "wrap")
        return out.sum()

    np.testing.assert_allclose(ag.grad(f)(IMAGE), 1, rtol=1e-6)


def test_an_output_of_integers_is_loud():
    image = np.arange(6).reshape(2, 3)
    with pytest.raises(NotImplementedError, match="output=float"):
        ag.grad(lambda sigma: ndimage.gaussian_filter(image, sigma).sum() * sigma)(1.0)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: fft.irfft(fft.rfft(x) * fft.dct(x)[..., :3]),
        lambda x: signal.lfilter(x[0, :2], [1.0, 0.5], x),
        lambda x: ndimage.map_coordinates(ndimage.gaussian_filter(x, 0.5), x[:2], mode="mirror"),
    ],
)
def test_under_vmap_and_jit(f):
    compiled, images = ag.jit(f), np.stack([IMAGE, IMAGE**2])
    expected = np.stack([f(x) for x in images])
    checks.assert_same(ag.vmap(f)(images), expected)
    checks.assert_same(np.stack([compiled(x) for x in images]), expected)
    assert compiled.cache_info().eager == 0


def test_code_without_source_uses_our_modules():
    f = eval("lambda x: m.uniform_filter(x, mode='wrap').sum()", {"m": our_ndimage})
    np.testing.assert_allclose(ag.grad(f)(IMAGE), 1)


def test_a_function_without_a_rule_raises_only_if_a_gradient_passes():
    x = np.array([0.0, 2.0, 1.0, 3.0, 0.0])
    by_index = ag.grad(lambda x: x[our_signal.find_peaks(x, width=0.1)[0]].sum())
    assert by_index(x).tolist() == [0, 1, 0, 1, 0]
    with pytest.raises(NotImplementedError, match="peak_widths"):
        ag.grad(lambda x: our_signal.peak_widths(x, [1])[0].sum())(x)


def test_strides_taken_from_an_argument_with_gaps():
    def pairs(x):
        return np.lib.stride_tricks.as_strided(x, (2, 2), x.strides * 2)

    for x in (np.arange(6.0)[::2], np.arange(6.0)[::-2]):
        y, pull = ag.vjp(pairs, x)
        assert y.tolist() == pairs(x).tolist() and pull(np.ones((2, 2)))[0].tolist() == [1, 2, 1]


@pytest.mark.parametrize("lead", [1.0, 2.0])
def test_the_first_state_by_the_leading_coefficient(lead):
    def state(a):
        return signal.lfiltic([1.0, 1.0], a, [1.0], [2.0])

    ag.testing.check_grads(state, [np.array([lead, 0.5])])
