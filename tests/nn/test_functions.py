import math
import sys

import numpy as np
import pytest
from scipy import special

import autograd as ag
from autograd import nn
from tests.checks import assert_same, check_function
from tests.memory import peak_bytes

rng = np.random.default_rng(0)
LABELS = np.array([[3, 0, -100], [1, 1, 2]])


@pytest.mark.parametrize("axis", [0, -1])
def test_softmax_survives_large_and_masked_logits(axis):
    x = np.array([[1e4, 1e4 - 1, -np.inf], [-1e4, 0, 3]], np.float32)
    assert_same(nn.softmax(x, axis), special.softmax(x, axis))
    assert_same(nn.log_softmax(x, axis), special.log_softmax(x, axis))
    assert np.isfinite(ag.grad(lambda x: nn.softmax(x, axis)[1, 1])(x)).all()


@pytest.mark.parametrize("scipy", [True, False])
def test_gelu_is_its_definition(scipy, monkeypatch):
    x = np.linspace(-9, 9, 37)
    exact = x * special.ndtr(x)
    if not scipy:
        monkeypatch.setitem(sys.modules, "scipy", None)
    np.testing.assert_allclose(nn.gelu(x), exact, rtol=1e-12)
    by_tanh = x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    assert_same(nn.gelu(x, approximate=True), by_tanh)
    assert_same(nn.gelu(x.astype("f4"), "none"), exact.astype("f4"))


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("transform", [lambda f: f, ag.jit])
def test_gelu_in_the_far_tails(approximate, transform):
    x = np.array([-np.inf, -1e30, 1e30, np.inf, np.nan], np.float32)
    value, slope = transform(ag.value_and_grad(lambda x: nn.gelu(x, approximate)))(x)
    np.testing.assert_array_equal(value, np.maximum(x, 0))
    np.testing.assert_array_equal(slope, [0, 0, 1, 1, np.nan])


def test_cross_entropy_is_its_definition():
    x = rng.normal(size=(2, 3, 4))
    picked = np.take_along_axis(special.log_softmax(x, -1), LABELS.clip(0)[..., None], -1)[..., 0]
    each = np.where(LABELS < 0, 0, -picked)
    assert_same(nn.cross_entropy(x, LABELS, reduction="none"), each)
    assert_same(nn.cross_entropy(x, LABELS.tolist(), reduction="sum"), each.sum())
    assert_same(nn.cross_entropy(x, LABELS), each.sum() / 5)
    assert_same(nn.cross_entropy(x[0, 0], 3), each[0, 0])
    assert nn.cross_entropy(x, np.ones((2, 3), np.uint8), ignore_index=1) == 0
    check_function(lambda x: nn.cross_entropy(x, LABELS), x)


def test_cross_entropy_is_stable_and_ignores_what_it_is_told_to():
    x = np.array([[1e4, -1e4, -np.inf], [np.nan, 0, 0]], np.float32)
    value, g = ag.value_and_grad(nn.cross_entropy)(x, np.array([1, -100]))
    assert value == 2e4 and value.dtype == g.dtype == np.float32
    assert g.tolist() == [[1, -1, 0], [0, 0, 0]]


@pytest.mark.parametrize("label", [-1, 4])
def test_a_label_out_of_range_is_refused_also_by_a_program(label):
    compiled = ag.jit(ag.value_and_grad(nn.cross_entropy))
    compiled(np.zeros((1, 4)), np.array([0]))
    for fn in (nn.cross_entropy, compiled):
        with pytest.raises(ValueError, match="outside 0 to 3"):
            fn(np.zeros((1, 4)), np.array([label]))


def test_cross_entropy_holds_few_copies_of_the_logits():
    x, labels = rng.normal(size=(200, 2000)), np.arange(200)
    assert peak_bytes(ag.grad(nn.cross_entropy), x, labels) < 2.5 * x.nbytes


def attend(q, k, v, allowed, bias=0):
    scores = np.where(allowed, q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]) + bias, -np.inf)
    return special.softmax(scores, -1) @ v


def test_attention_is_its_definition():
    q, k, v = (rng.normal(size=shape) for shape in [(2, 3, 4), (2, 5, 4), (2, 5, 2)])
    padding, bias = np.array([1, 1, 1, 0, 1]), rng.normal(size=(3, 5))
    causal = np.arange(5) <= np.arange(2, 5)[:, None]
    assert_same(nn.attention(q, k, v), attend(q, k, v, True))
    assert_same(nn.attention(q, k, v, causal=True), attend(q, k, v, causal))
    assert_same(nn.attention(q, k, v, padding, causal=True), attend(q, k, v, causal & padding))
    assert_same(nn.attention(q, k, v, bias, scale=1), attend(2 * q, k, v, True, bias))
    assert nn.attention(*[x.astype("f4") for x in (q, k, v)], scale=np.sqrt(2)).dtype == "f4"
    check_function(lambda *xs: nn.attention(*xs, causal=True), q, k, v, bias, order=1)


@pytest.mark.parametrize("mask", [[[True, False], [False, False]], [[0, -np.inf], [-np.inf] * 2]])
def test_a_query_that_sees_nothing_gives_zeros(mask):
    x = rng.normal(size=(2, 3)).astype(np.float32)
    out, g = ag.value_and_grad(lambda x: nn.attention(x, x, x, mask))(x)
    assert_same([out, g], [x * np.float32([[1], [0]]), np.float32([[1] * 3, [0] * 3])])


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: nn.cross_entropy(np.ones((2, 3)), np.ones(2)), TypeError, "integers"),
        (lambda: nn.cross_entropy(np.ones((2, 3)), [[1], [0]]), ValueError, r"shape \(2,\)"),
        (lambda: nn.cross_entropy([1.0], 0, reduction="avg"), ValueError, "reduction"),
        (lambda: nn.softmax([1j]), TypeError, "real"),
        (lambda: nn.gelu(1.0, "fast"), ValueError, "approximate"),
        (lambda: nn.attention(np.eye(2), np.eye(3), np.eye(3)), ValueError, "queries"),
        (lambda: nn.linear(np.ones(3), np.ones((3, 2))), ValueError, "outputs, inputs"),
    ],
)
def test_bad_input(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_relu_has_no_slope_at_zero_and_keeps_a_nan():
    out, g = ag.value_and_grad(nn.relu)(np.float32([-np.inf, 0, 2, np.nan]))
    assert_same([out, g[:3]], [np.float32([0, 0, 2, np.nan]), np.float32([0, 0, 1])])
    assert ag.grad(lambda x: nn.relu(x, inplace=True) + x)(np.array([-1.0, 1])).tolist() == [0, 2]


@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_soft_labels_and_smoothing(smoothing):
    logits, labels = rng.normal(size=(3, 4)), np.array([2, 0, -100])
    soft, options = np.eye(4)[labels[:2]], {"label_smoothing": smoothing}
    logs = logits[:2] - np.log(np.exp(logits[:2]).sum(1, keepdims=True))
    expected = -(logs * (soft * (1 - smoothing) + smoothing / 4)).sum() / 2
    assert_same(nn.cross_entropy(logits, labels, **options), expected)
    assert_same(ag.jit(nn.cross_entropy)(logits[:2], soft, **options), expected)
    ag.testing.check_grads(
        lambda *xs: nn.cross_entropy(*xs, **options), [logits[:2], soft], order=1
    )


def test_a_masked_class_with_no_probability_adds_nothing():
    found = ag.value_and_grad(nn.cross_entropy)(np.array([0, 0, -np.inf]), [1.0, 0, 0])
    assert_same(found, [np.log(2), np.array([-0.5, 0.5, 0])])
