"""What NumPy refuses is refused with its error type, and odd arrays act like clean ones."""

import numpy as np
import pytest

import autograd as ag
import autograd.numpy as anp
from tests import checks

M = np.arange(1.0, 7.0).reshape(2, 3)
PUBLIC = ("builtins", "numpy.exceptions")

REFUSED = """
    m[2] | m[0, 0, 0] | m[1.0] | m[[0.5]] | m["a"] | m[..., ...] | m[::0] | m[0.5:] | m[[True]]
    m[[0, 1], [0, 1, 2]] | m[0][7] | m.flat[6] | m.flat[-7] | m[0, 0][0] | len(m[0, 0])
    m[2] = 1 | m[0] = [1, 2] | m[0, 0] = 1j | m[0, 0] = m | m[m > 2] = m | m.T[3] = 1
    m[0, 0][...] = 1 | m += 1j | m[0] += m | m.diagonal()[0] = 1 | del m[0] | m.imag = 1
    np.broadcast_to(m, (2, 2, 3))[0] = 1 | np.broadcast_to(m, 3) | np.add(m, 1, out=m[0])
    m.reshape(4) | m.reshape(-1, -1) | m.reshape(2.0, 3) | m.reshape() | m.reshape(6, order="K")
    np.reshape(m.T, 6, copy=False) | m.ravel("X") | m.copy("X") | m.T.view(complex)
    m.transpose(0) | m.transpose(0, 0) | m.transpose(0, 2) | m.swapaxes(0, 2) | m[0].mT
    m.squeeze(0) | np.expand_dims(m, 3) | np.moveaxis(m, 0, (0, 1)) | np.rollaxis(m, 0, 3)
    np.flip(m, 2) | np.fliplr(m[0]) | np.rot90(m[0]) | np.roll(m, 1, 2) | m[0].diagonal()
    np.concatenate([m, m[0]]) | np.concatenate([m, m.T]) | np.concatenate([m[0, 0]])
    np.stack([m, m.T]) | np.stack([m], 3) | np.vstack([m, [1]]) | np.hstack([m], dtype=int)
    np.block([m, [m]]) | np.block([m, (m,)]) | np.block([[m], []]) | np.append(m, [1], 0)
    np.split(m, 2, 1) | np.array_split(m, 0) | np.dsplit(m, 1) | np.unstack(m[0, 0])
    m.repeat(-1) | m.repeat([1, 2]) | np.tile(m, -1) | np.resize(m, -1) | np.diag(m[None])
    np.delete(m, 6) | np.insert(m, 7, 0) | np.insert(m, 0, [1, 2, 3, 4], 1)
    m.take(6) | m.take(np.ones(1)) | m.take(0, mode="x") | m.take(0, 2) | m.take([0], out=m)
    np.take_along_axis(m, np.array([0]), 0) | np.take_along_axis(m, np.ones((2, 3)), 0)
    m.compress([[True]]) | m.compress([1, 1, 1], 0) | m.put(6, 1) | np.putmask(m, [True], 1)
    np.putmask(m, m > 0, m * 1j) | np.place(m, M > 0, []) | np.fill_diagonal(m[0], 1)
    np.copyto(m, 1j) | np.copyto(m, m.T) | np.copyto(m, 1, where=m) | np.copyto([1.0], m[0, 0])
    np.pad(m, -1) | np.pad(m, 1.5) | np.pad(m, 1, "x") | np.pad(m, 1, "edge", end_values=1)
    np.pad(m, (1, 2, 3)) | np.pad(m[:0], 1, "wrap") | m.fill([1, 2]) | m.sort(None)
    np.linspace(m, 1, -1) | np.linspace(m, 1, 2.5) | np.geomspace(m, 0)
    np.meshgrid(m, indexing="x") | np.apply_along_axis(np.sum, 2, m) | np.zeros_like(m, shape=-1)
    np.zeros_like(m, order="X") | m.astype(int, casting="safe") | np.ravel(m, colour=1)
    np.lib.stride_tricks.sliding_window_view(m, 4, 1) | anp.array([m, m[0]]) | anp.full(2, m)
"""


@pytest.mark.parametrize(
    "source", [s.strip() for s in REFUSED.strip().replace("\n", "|").split("|")]
)
def test_what_numpy_refuses(source):
    def run(m):
        exec(source, {"np": np, "anp": anp, "m": m, "M": M})

    with pytest.raises(Exception) as refusal:
        run(M.copy())
    kind = next(k for k in refusal.type.__mro__ if k.__module__ in PUBLIC)
    for transform in (
        lambda f: f(ag.Tensor(M)),
        lambda f: ag.grad(f)(M),
        lambda f: ag.vmap(f)(M[None]),
    ):
        with pytest.raises(kind):
            transform(lambda m: run(m) or m)


class Column:
    """What a pandas column looks like to NumPy."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.array(self.values, dtype, copy=copy)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


ODD = [Column, read_only, np.asfortranarray, lambda x: x.astype(x.dtype.newbyteorder())]


def model(x, data, rows):
    y = x * data
    y[0] = np.asarray(data)[1]
    y[...] += data
    x[:, 0] = y[:, 1]
    joined = np.concatenate([x, data, y[rows], np.take(y, rows, 0)])
    return np.sum(np.sin(joined)) + np.sum(np.where(x > 2, data, y) @ np.transpose(x))


@pytest.mark.parametrize("odd", [*ODD, np.ndarray.tolist])
def test_odd_constants_act_like_clean_ones(odd):
    rows = np.array([1, 1, 0])
    found = ag.value_and_grad(model)(M, odd(M / 7), odd(rows))
    checks.assert_same(found, ag.value_and_grad(model)(M, M / 7, rows))
    checks.assert_same(found[0], model(M.copy(), M / 7, rows))


@pytest.mark.parametrize("odd", ODD)
def test_odd_arguments_act_like_clean_ones(odd):
    found = ag.value_and_grad(model)(odd(M), M / 7, [1])
    checks.assert_same(found, ag.value_and_grad(model)(M, M / 7, [1]))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "source", ["m * x", "x * m", "np.vstack([m, x])", "m.__setitem__(..., x)", "anp.array([m, x])"]
)
@pytest.mark.parametrize(
    ("make", "name"),
    [(np.ma.masked_array, "masked"), (np.matrix, "matrix"), (lambda x: x.astype(object), "object")],
)
def test_other_kinds_of_array_are_refused_by_name(make, name, source):
    with pytest.raises(TypeError, match=name):
        ag.grad(lambda m: eval(source, {"np": np, "anp": anp, "m": m, "x": make(M)}))(M)


@pytest.mark.parametrize(
    "source",
    ["out[0] = m[0]", "out += m", "np.copyto(out, m)", "np.array([m, m])", "np.full(2, m[0, 0])"],
)
def test_plain_numpy_points_to_the_replacements(source):
    with pytest.raises(TypeError, match=r"zeros_like.*like=.*autograd\.numpy"):
        ag.grad(lambda m: exec(source, {"np": np, "m": m, "out": np.zeros((2, 3))}))(M)
