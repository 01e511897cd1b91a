import itertools

import numpy as np
import pytest

import autograd as ag
from autograd import nn
from tests.checks import assert_same, check_function

rng = np.random.default_rng(0)


def check_layer(layer, x):
    """Its derivatives by the input and by every weight."""
    names = [name for name, _ in layer.named_parameters()]

    def fn(x, *weights):
        twin = object.__new__(layer.__class__)
        twin.__dict__.update(vars(layer), **dict(zip(names, weights, strict=True)))
        return twin(x)

    ag.testing.check_grads(fn, [x, *[p.data for p in layer.parameters()]], order=1)


def test_linear():
    layer, x = nn.Linear(3, 2, dtype=float, seed=0), rng.normal(size=(2, 4, 3))
    for each in (x, x[0], x[0, 0], x[:0]):
        assert_same(layer(each), each @ layer.weight.data.T + layer.bias.data)
    check_function(nn.linear, x, layer.weight.data, layer.bias.data, order=1)
    assert len(nn.Linear(3, 2, bias=False).parameters()) == 1


def test_padding_rows_do_not_reach_the_gradient_of_a_linear_layer():
    layer, x = nn.Linear(2, 3, seed=0), np.float32([[1, 2], [np.nan, np.inf]])
    both = ag.grad(lambda x, y: nn.cross_entropy(layer(x), y), 0, layer.parameters())
    dx, expected = both(x[:1], np.array([2]))
    with np.errstate(invalid="ignore"):
        for fn in (both, ag.jit(both)):
            assert_same(fn(x, np.array([2, -100])), [np.pad(dx, [(0, 1), (0, 0)]), expected])


def test_weights_are_float32_and_follow_the_seed():
    def make(**seed):
        layers = [nn.Linear(3, 2, **seed), nn.Embedding(3, 2, **seed), nn.Conv2d(1, 2, 3, **seed)]
        return [p.data for layer in layers for p in layer.parameters()]

    assert {x.dtype for x in [*make(), nn.LayerNorm(2).weight]} == {np.dtype(np.float32)}
    assert_same(make(seed=1), make(seed=1))
    np.random.seed(0)
    first, second = make(), make()
    np.random.seed(0)
    assert_same(make(), first)
    assert not np.allclose(first[0], second[0])


def test_embedding_adds_up_repeated_ids_and_refuses_wrong_ones():
    layer = nn.Embedding(4, 2, seed=0)
    assert_same(layer([[3], [0]]), layer.weight.data[[[3], [0]]])
    counts = ag.jit(ag.value_and_grad(lambda ids: layer(ids).sum(), layer.weight))
    assert counts(np.array([1, 3, 1], np.uint8))[1].tolist() == [[0, 0], [2, 2], [0, 0], [1, 1]]
    counts(np.array([0]))
    for fn, wrong in itertools.product((layer, counts), (-1, 4)):
        with pytest.raises(IndexError, match="outside 0 to 3"):
            fn(np.array([wrong]))


@pytest.mark.parametrize("shape", [4, (3, 4)])
def test_layer_norm(shape):
    layer, x = nn.LayerNorm(shape, dtype=float), rng.normal(1e4, 1, (2, 3, 4))
    for p in layer.parameters():
        p.assign(rng.normal(size=shape))
    axes = tuple(range(-layer.weight.ndim, 0))
    normal = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)
    assert_same(layer(x), normal * layer.weight.data + layer.bias.data, 1e-10)
    check_layer(layer, x - 1e4)


def windows(x, kernel, stride, padding, dilation=(1, 1), fill=0):
    """Shape (batch, channels, rows, columns, *kernel)."""
    x = np.pad(x, [(0, 0), (0, 0), *[(n, n) for n in padding]], constant_values=fill)
    extent = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(x, extent, (2, 3))
    return view[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


@pytest.mark.parametrize(
    ("geometry", "groups"),
    [([(3, 3), (1, 1), (0, 0), (1, 1)], 1), ([(2, 3), (2, 1), (1, 2), (1, 2)], 2)],
)
def test_conv2d(geometry, groups):
    layer, x = nn.Conv2d(4, 6, *geometry, groups, dtype=float), rng.normal(size=(2, 4, 5, 6))
    pairs = zip(np.split(x, groups, 1), np.split(layer.weight.data, groups), strict=True)
    parts = [np.einsum("ncyxij,ocij->noyx", windows(a, *geometry), w) for a, w in pairs]
    expected = np.concatenate(parts, 1) + layer.bias.data[:, None, None]
    assert_same(layer(x), expected)
    assert_same(layer(x[0]), expected[0])
    assert_same(ag.vmap(ag.jit(layer))(x), expected)
    check_layer(layer, x)


def test_a_large_batch_is_convolved_as_its_images_are():
    layer, x = nn.Conv2d(4, 2, 3, groups=2, seed=0), np.float32(rng.normal(size=(5, 4, 60, 60)))
    both = ag.value_and_grad(lambda x: np.sum(layer(x) ** 2), 0, layer.weight)
    value, (dx, dw) = both(x)
    values, gradients = zip(*map(both, x), strict=True)
    dxs, dws = zip(*gradients, strict=True)
    assert_same([value, dx, dw], [sum(values), np.stack(dxs), sum(dws)])


@pytest.mark.parametrize("geometry", [[(2, 2), (2, 2), (0, 0)], [(3, 2), (2, 1), (1, 1)]])
def test_pooling(geometry):
    x = rng.normal(-3, 1, (2, 2, 5, 4))
    assert_same(nn.MaxPool2d(*geometry)(x), windows(x, *geometry, fill=-np.inf).max((4, 5)))
    assert_same(nn.AvgPool2d(*geometry)(x), windows(x, *geometry).mean((4, 5)))
    check_layer(nn.MaxPool2d(*geometry), x)
    check_layer(nn.AvgPool2d(*geometry), x)


def test_tied_maxima_share_the_gradient():
    assert (ag.grad(nn.MaxPool2d(2))(np.ones((1, 2, 4))) == 0.25).all()


@pytest.mark.parametrize(
    "layer", [nn.Conv2d(1, 2, 2, 2, seed=0), nn.MaxPool2d(2), nn.AvgPool2d(2)], ids=type
)
@np.errstate(invalid="ignore")
def test_pixels_that_no_live_window_reads_give_no_nan(layer):
    def gradients(pick):
        return ag.grad(lambda x: pick(layer(np.sqrt(x))).sum(), 0, layer.parameters())

    x = rng.uniform(1, 2, (1, 3, 5)).astype(np.float32)
    for pick, unread in [(lambda y: y, 4), (lambda y: y[..., 0], 2)]:
        spoilt = x.copy()
        spoilt[:, 2], spoilt[..., unread:] = -1, -1
        for fn in (gradients(pick), ag.jit(gradients(pick))):
            assert_same(fn(spoilt), gradients(pick)(x))


@np.errstate(invalid="ignore")
def test_a_nan_filter_reaches_only_the_pixels_under_its_live_windows():
    layer, x = nn.Conv2d(1, 2, (1, 2), bias=False), np.ones((1, 1, 4))
    layer.weight.assign(np.float32([[1, 2], [np.nan, 3]]).reshape(2, 1, 1, 2))
    one_channel = ag.grad(lambda x: layer(x)[0].sum())
    assert_same([one_channel(x), ag.jit(one_channel)(x)], [np.array([[[1.0, 3, 3, 2]]])] * 2)
    and_one_window = ag.grad(lambda x: layer(x)[0].sum() + layer(x)[1, 0, 0])
    assert_same(and_one_window(x), np.array([[[np.nan, 6, 3, 2]]]))


def test_a_mean_of_constants_has_no_tangent():
    def f(x):
        return np.sqrt(nn.AvgPool2d((1, 2))(np.maximum(x, 0)))

    x = np.array([[[-1.0, -2, 4, 4]]])
    assert ag.jvp(f, [x], [np.ones_like(x)])[1].tolist() == [[[0, 0.25]]]


def test_an_empty_batch_of_images():
    conv, x = nn.Conv2d(2, 4, 2, groups=2), np.ones((0, 3, 2, 5, 5), np.float32)
    assert ag.jit(ag.grad(lambda x: nn.MaxPool2d(2)(conv(x)).sum()))(x).shape == x.shape
    each = ag.vmap(ag.grad(lambda x: conv(x).sum(), conv.weight))
    assert each(x).shape == (0, 4, 1, 2, 2)


def test_dropout_masks_are_independent():
    layer, x = nn.Dropout(0.3, seed=0), np.ones((16, 16, 256), np.float32)
    out = layer(x).data
    assert out.dtype == np.float32 and set(out.flat) == {0, np.float32(1 / 0.7)}
    kept = (out > 0) - 0.7
    others = [(np.asarray(f(x)) > 0) - 0.7 for f in (layer, nn.Dropout(0.3, seed=1))]
    others += [np.roll(kept, 1, axis) for axis in range(3)]
    others += [others[-1] * others[-2] * np.roll(kept, (1, 1), (1, 2)) / 0.21]
    assert abs(kept.mean()) < 4 * np.sqrt(0.21 / x.size)
    assert max(abs((kept * other).mean()) for other in others) < 4 * 0.21 / np.sqrt(x.size)


def test_dropout_modes_and_extremes():
    x = np.array([1, np.nan])
    assert nn.Dropout(0.5).eval()(x) is x and nn.Dropout(0)(x) is x
    assert nn.Dropout(1)(x).tolist() == [0, 0]
    assert nn.Dropout()(2.0).shape == () and nn.Dropout()(np.ones((0, 3))).shape == (0, 3)
    assert nn.Dropout().parameters() == []


@pytest.mark.parametrize(
    "variant",
    [
        lambda f: ag.jit(ag.value_and_grad(f)),
        lambda f: ag.value_and_grad(ag.jit(f)),
        lambda f: ag.value_and_grad(ag.recompute(f)),
    ],
)
def test_dropout_draws_the_same_when_compiled_or_recomputed(variant):
    layer, x = nn.Dropout(0.5, seed=3), rng.normal(size=(4, 8))

    def f(x):
        return np.sum(layer(np.sin(layer(x))) ** 2)

    expected = [ag.value_and_grad(f)(x) for _ in range(3)]
    assert len({value for value, _ in expected}) == 3
    layer.seed(3)
    other = variant(f)
    assert_same([other(x) for _ in range(3)], expected)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: nn.Linear(0, 2), ValueError, "in_features"),
        (lambda: nn.Linear(2, 2, dtype=int), TypeError, "floating"),
        (lambda: nn.Embedding(2, 2)([0.5]), TypeError, "integers"),
        (lambda: nn.LayerNorm(3)(np.ones((3, 1))), ValueError, r"ends in \(3,\)"),
        (lambda: nn.Dropout(1.5), ValueError, "probability"),
        (lambda: nn.Conv2d(3, 4, 3, groups=2), ValueError, "groups"),
        (lambda: nn.Conv2d(3, 4, 3)(np.ones((1, 5, 5, 3))), ValueError, r"\(..., 3, height"),
        (lambda: nn.Conv2d(1, 1, 3)(np.ones((1, 2, 5))), ValueError, "does not fit"),
        (lambda: nn.MaxPool2d(2, 0), ValueError, "stride"),
        (lambda: nn.MaxPool2d(2, padding=2), ValueError, "half"),
    ],
)
def test_bad_input(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_conv1d_is_a_correlation():
    layer, x = nn.Conv1d(2, 2, 3, 2, 1, groups=2, dtype=float), rng.normal(size=(2, 7))
    pairs = zip(x, layer.weight.data[:, 0], strict=True)
    rows = [np.correlate(np.pad(signal, 1), taps)[::2] for signal, taps in pairs]
    assert_same(layer(x), np.array(rows) + layer.bias.data[:, None])
    check_layer(layer, x[None])


@pytest.mark.parametrize(("stride", "extra", "dilation"), [(2, 1, 1), (1, 1, 2)])
def test_conv_transpose2d_spreads_each_pixel_over_a_window(stride, extra, dilation):
    layer = nn.ConvTranspose2d(2, 3, 2, stride, 1, extra, dilation=dilation, dtype=float)
    x, size = rng.normal(size=(2, 3, 3)), 2 * stride + dilation + 1 + extra
    full = np.zeros((3, size, size)) + layer.bias.data[:, None, None]
    for i, j, a, b in np.ndindex(3, 3, 2, 2):
        row, column = i * stride + a * dilation, j * stride + b * dilation
        full[:, row, column] += x[:, i, j] @ layer.weight.data[:, :, a, b]
    assert_same(layer(x), full[:, 1:-1, 1:-1])
    check_layer(layer, x)
