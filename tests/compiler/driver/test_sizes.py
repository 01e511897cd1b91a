"""One program serves all lengths and integers, and always gives what the function gives."""

import copy
import math

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import autograd as ag
from autograd import nn
from autograd.core import trees
from autograd.kernels.cpu import toolchain
from tests.native import in_native_code

W = np.linspace(-1, 1, 12).reshape(3, 4)
LINEAR, NORM = nn.Linear(3, 4, dtype=float, seed=0), nn.LayerNorm(4, dtype=float)
LENGTHS = [5, 8, 11, 6, 20, 11, 7, 20, 2, 3, 4, 1, 0]


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def assert_same(found, expected):
    for a, b in zip(trees.flatten(found)[0], trees.flatten(expected)[0], strict=True):
        assert (type(a), np.shape(a), np.result_type(a)) == (
            type(b),
            np.shape(b),
            np.result_type(b),
        )
        eps = np.finfo(np.float32 if np.result_type(b) == "f4" else float).eps
        assert_allclose(np.asarray(a, float), np.asarray(b, float), 1e4 * eps, 1e-12)


def compare(f, calls):
    """Hold `jit(f)` to `f`, errors included. Returns its counts after each call."""
    compiled, counts = ag.jit(f), []
    for args in calls:
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        try:
            expected = f(*theirs)
        except (ValueError, IndexError, ZeroDivisionError, RuntimeWarning) as error:
            if not isinstance(error, Warning):
                with pytest.raises(type(error)):
                    compiled(*ours)
        else:
            assert_same((compiled(*ours), ours), (expected, theirs))
        counts.append(compiled.cache_info())
    return counts


def written(x):
    out = np.zeros((len(x) + 1, 3))
    out[1:] = x
    out[0] = x[-1]
    out[:-1] += x * out[1:]
    return out


def updated(x):
    x[1:] *= x[:1]
    return x.sum(0)


GENERAL = {
    "mean": lambda x: np.mean(np.tanh(x @ W) ** 2),
    "statistics": lambda x: (x - x.mean(0)) / np.sqrt(x.var(0) + 1) + x.std(ddof=1),
    "by the length": lambda x: x.sum() / len(x) + x.shape[0] ** 0.5 * x[0] - math.log(x.size),
    "in float32": lambda x: x.astype("f4") / len(x) * np.sqrt(len(x), dtype="f4") + 1 / len(x),
    "differences": lambda x: x[1:] - x[:-1] + np.diff(x, axis=0),
    "halves": lambda x: x[: len(x) // 2].sum() * x[len(x) // 2 :],
    "strided": lambda x: x[::2].sum(0) + x[::-1][1::3].sum(0),
    "the middle": lambda x: x[len(x) // 2] * x[len(x) - 1],
    "reshaped": lambda x: x.reshape(-1).reshape(3, len(x)).T.ravel(),
    "joined": lambda x: np.concatenate([x, x[:1], np.ones((len(x), 3))]) * np.stack([x, x]).sum(),
    "products": lambda x: (x @ x.T) @ x + np.dot(x, W)[:, :3] + np.einsum("ij,kj->ij", x, x),
    "pairs": lambda x: np.exp(-np.sum((x[:, None] - x) ** 2, -1)),
    "extremes": lambda x: x.max(0) + np.min(x) + np.clip(x, 0, 1).sum() + x[x[:, 0].argmax()],
    "softmax": lambda x: nn.softmax(x, 0) + scipy.special.logsumexp(x),
    "cross entropy": lambda x: nn.cross_entropy(x, np.arange(len(x)) % 3),
    "like": lambda x: np.ones_like(x) + np.full(x.shape, x[0, 0]) + np.zeros_like(x.T).T,
    "gathered": lambda x: x[np.arange(len(x)), np.arange(len(x)) % 3],
    "where": lambda x: np.where(x > 0, np.sqrt(abs(x)), 0),
    "cumulative": lambda x: np.cumsum(x, 0) + np.sort(x, 0),
    "norms": lambda x: np.linalg.norm(x, axis=1) / np.linalg.norm(x),
    "least squares": lambda x: np.linalg.solve(x.T @ x + np.eye(3), x.sum(0)),
    "vmap": lambda x: ag.vmap(lambda row: np.sin(row) @ W)(x),
    "axes": lambda x: np.expand_dims(x, 1).squeeze(1) + np.atleast_3d(x).swapaxes(0, 2)[0].T,
    "stacked": lambda x: np.vstack([x, x]).sum(0) + np.column_stack([x, x[:, 0]])[:, 1:],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape) * np.split(x, 3, 1)[1],
    "along an axis": lambda x: np.take_along_axis(x, np.argsort(x, 1), 1),
    "attention": lambda x: nn.attention(*[x.reshape(-1, 3, 1).swapaxes(0, 1)] * 3),
    "layers": lambda x: ag.grad(lambda: np.sum(NORM(nn.gelu(LINEAR(x))) ** 3), LINEAR.weight)(),
    "causal": lambda x: nn.attention(x, x, x, causal=True) + np.tril(x @ x.T, -1) @ x,
    "diagonals": lambda x: (np.eye(len(x), k=1) + np.tri(len(x))) @ x * np.trace(x @ x.T),
    "padded": lambda x: np.pad(x, ((1, 24 - len(x)), (0, 0))) + np.zeros(shape=x.shape).sum(),
    "by a NumPy count": lambda x: x.astype("f4") / np.prod(x.shape),
    "written": written,
    "updated": updated,
    "selected": lambda x: np.sum(x[x > -1] ** 2) + x[x[:, 0] > -2].sum(0),
}
PINNING = {
    "a branch": lambda x: x * 2 if len(x) % 2 else x[1:] if len(x) > 6 else x[0],
    "a table": lambda x: x * {5: 1.0, 8: 2.0}.get(len(x), 3.0),
    "text": lambda x: x * len(f"{x.shape}"),
    "linspace": lambda x: x[:, 0] * np.linspace(0, 1, len(x)) @ np.eye(len(x)),
    "a list": lambda x: np.array([row.sum() for row in x]) + len([0] * len(x)),
    "a constant's length": lambda x: x[:, 0] + np.ones(8),
    "rolled": lambda x: (
        np.roll(x, 2, 0) + np.pad(x, 1)[2:, 2:] + np.tile(x, (2, 1))[1 : len(x) + 1]
    ),
    "strides": lambda x: x * x.T.strides[0] * (x.T * 1).copy().strides[0],
    "a transform": lambda x: np.fft.rfft(x, axis=0).real * np.median(x),
}


def loss_of(f):
    return ag.value_and_grad(lambda x: np.sum(np.sin(f(x))))


@pytest.mark.parametrize("transform", [lambda f: f, loss_of], ids=["value", "gradient"])
@pytest.mark.parametrize("name", GENERAL)
def test_one_program_serves_all_lengths(name, transform):
    counts = compare(transform(GENERAL[name]), [(noise(n, 3),) for n in LENGTHS[:8]])
    assert counts[-1][:3] == (6, 2, 0)


@pytest.mark.filterwarnings("ignore:jit")
@pytest.mark.parametrize("name", [*GENERAL, *PINNING])
@pytest.mark.slow
def test_short_arrays_and_lengths_that_python_needs(name):
    lengths = LENGTHS if name in PINNING else [5, 8, *LENGTHS[8:]]
    compare(loss_of({**GENERAL, **PINNING}[name]), [(noise(n, 3),) for n in lengths])


def test_lengths_that_were_equal_and_then_are_not():
    def f(a, b):
        return np.outer(a, b).sum(0) * len(a) + np.concatenate([a, b]).mean()

    pairs = [(4, 4), (6, 6), (7, 7), (5, 9), (9, 5), (3, 3), (12, 2)]
    assert compare(f, [(noise(m), noise(n, seed=1)) for m, n in pairs])[-1].misses == 3


def test_lengths_that_do_not_fit_raise_numpys_error():
    pairs = [(4, 5), (6, 7), (8, 9), (8, 8), (8, 8), (8, 2), (8, 9)]
    compare(lambda a, b: a @ b[1:], [(noise(m), noise(n)) for m, n in pairs])


def test_an_integer_argument():
    def f(x, step):
        return x[step % 4] / (1 - 0.9**step) + x[:2] * step, step + 1, type(step) is int

    assert compare(f, [(noise(4), k) for k in range(1, 30)])[-1][:3] == (27, 2, 0)


@pytest.mark.filterwarnings("ignore:jit")
def test_an_integer_keeps_pythons_meaning():
    steps = [3, 4, -5, 0, 2**40, 2**70, 6]
    compare(lambda x, n: (x * (n * n % 1000), 10 // n, 1 / n), [(noise(2), n) for n in steps])
    compare(lambda x, n: x[n], [(noise(4), n) for n in (1, 2, -1, 4, -5, 3)])
    compare(lambda x, n: x.sum(n), [(noise(2, 3), n) for n in (0, 1, -1, 0, 2)])


def test_an_integer_indexes_a_captured_array():
    def f(x, n):
        return x * W[1, n % 4] + W[n % 3].sum() + W[0, n % 2 : n % 2 + 2]

    counts = compare(f, [(noise(2), n) for n in range(6)])
    assert counts[-1].misses == 2


def test_an_integer_does_not_wrap_around_in_a_narrow_dtype():
    pixels = np.array([3, 200], np.uint8)
    compare(lambda x, n: x < n, [(pixels, n) for n in (5, 6, 256, -1, 7)])
    shifted = ag.jit(lambda x, n: x + n)
    shifted(pixels, 1), shifted(pixels, 2)
    with pytest.raises(OverflowError):
        shifted(pixels, 256)


@pytest.mark.filterwarnings("ignore:jit")
@pytest.mark.parametrize("make", [lambda n: {n: 0}, lambda n: {n}, lambda n: frozenset([n]), slice])
def test_no_size_is_left_in_a_result(make):
    found = ag.jit(lambda x: make(len(x[x > 0])))(np.arange(4.0))
    assert [type(n) for n in ([found.stop] if make is slice else found)] == [int]


def test_the_derivatives_of_a_compiled_function():
    f = GENERAL["statistics"]
    compiled = ag.jit(f)
    for x in [noise(n, 3) for n in LENGTHS[:8]]:
        assert_same(loss_of(compiled)(x), loss_of(f)(x))
        assert_same(ag.jvp(compiled, (x,), (x,)), ag.jvp(f, (x,), (x,)))


def test_new_sizes_run_no_c_compiler(native, monkeypatch):
    compiled = ag.jit(loss_of(GENERAL["mean"]))
    for n in (500, 600):
        compiled(noise(n, 3))
    monkeypatch.delattr(toolchain, "load")
    for n in [*range(2, 70), 555, 5000] * 2:
        assert_same(compiled(noise(n, 3)), loss_of(GENERAL["mean"])(noise(n, 3)))
    with in_native_code(1):
        compiled(noise(555, 3))


def masked(x):
    x = x.copy()
    x[x > 0] = x[x > 0] ** 1.5
    x[x < -1] *= 0.5
    return np.mean(x[x < 1] ** 2)


def binned(x):
    counts, edges = np.histogram(x, 5, weights=x**2)
    return counts * edges[1:] + np.histogram(x, np.linspace(-1, 1, 6))[0]


SELECTIONS = {
    "read and written": masked,
    "returned": lambda x: x[x > 0],
    "counted": lambda x: x[x > 0].std() * len(x[x < 0]) / x[abs(x) < 1].size,
    "nonzero": lambda x: np.sum(x[np.nonzero(x > 0)] * np.flatnonzero(x > 0)),
    "where": lambda x: x[np.where(x > 0)[0][1:]].sum() + x[np.argwhere(x < 0)].max(),
    "twice": lambda x: (y := x[x > -1])[y < 0.5].mean(),
    "histogram": binned,
}


@pytest.mark.parametrize("transform", [lambda f: f, loss_of], ids=["value", "gradient"])
@pytest.mark.parametrize("name", SELECTIONS)
def test_selections_stay_compiled(name, transform):
    counts = compare(transform(SELECTIONS[name]), [(noise(40, seed=k),) for k in range(8)])
    assert counts[-1].eager == 0 and counts[-1].misses <= 2


@pytest.mark.filterwarnings("ignore:jit")
@pytest.mark.parametrize("name", SELECTIONS)
def test_selections_of_none_one_and_all(name):
    base = np.linspace(-2, 2, 6)
    calls = [(base + shift,) for shift in (0, -1.9, -3, 3, 1.9, 0.5, -1)]
    compare(loss_of(SELECTIONS[name]), calls)
    compare(loss_of(SELECTIONS[name]), calls[::-1][1:])


def test_a_loop_over_a_selection_ends_up_eager():
    def f(x):
        return x * len([0] * len(x[x > 0]))

    with pytest.warns(UserWarning, match="Python needs the number of elements"):
        compare(f, [(np.arange(20.0) - k,) for k in range(20)])


def test_a_selection_under_an_outer_derivative():
    compiled = ag.jit(masked)
    for x in [noise(30, seed=k) for k in range(3)]:
        assert_same(ag.grad(compiled)(x), ag.grad(masked)(x))
