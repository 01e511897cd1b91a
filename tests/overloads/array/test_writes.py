"""Writes, in-place methods, and what a Tensor reports about its memory."""

import io
import tracemalloc

import numpy as np
import pytest

import autograd as ag
from tests import checks

MASK = np.array([[True, False, True], [False, True, True]])


def operands():
    rng = np.random.default_rng(0)
    return checks.draw(rng, (2, 3)), checks.draw(rng, (4,))


# Each line is one case: the body of a function that changes the matrix `m` and the vector `v`.
STATEMENTS = """
    np.put(m, [0, 4, 4, -1, 2], v); m.T.put([7], v[0], "wrap"); m.put([-3, 8], v, mode="clip")
    np.put_along_axis(m, np.array([[2], [0]]), v[:2, None], 1)
    np.put_along_axis(m, np.array([5, 0]), v[0], None)
    np.putmask(m, MASK, v); np.putmask(v, [0, 1, 0, 0], 3)
    np.place(m.T, MASK, v[:3])
    np.copyto(m, v[:3]); np.copyto(m, v[None, None, 1:], where=MASK); np.copyto(v[:2], 1)
    np.fill_diagonal(m, v); np.fill_diagonal(v.reshape(4, 1), m[1], wrap=True)
    m[0].fill(v[1] * v[2])
    m.sort(); v[::-1].sort(kind="stable")
    v[:3].partition(1)
    m.T.flat[1] = v[0]; m.flat[[0, -1]] = v[2:]; v[:] = m.T.flat[1:5] + m.flat[-2]
    m.flat = v; v[0] = sum(m.T.flat)
    m = m * 1j; m.real = v[:3]; m.imag[0, ::2] *= v[0]; m.T.imag[[0, 0]] = v[:2]
    m = m + 1j; parts = m.real; m[0] = v[1:] * (1 + 2j); v = parts * parts.T[0, 1]
    m.view()[0] = v[1:]; pairs = v.view(complex); v[0] = m[1, 1]; m = (pairs * pairs).view(float)
    m[np.argmax(v[:2])][1] = v[3]; m[np.argmin(v[2:])][:2] *= v[0]
    m[1] = 2.0; y = np.zeros_like(v); y[0] = 1.0; y[1] = 2.0; y[2] = v[0]; v = y
    m[0] = v[None, None, :3]; m[:, 0] = [v[0], 2.0]
    m[0, 0] = 1.0; row = m[1]; m[1, 1] = v[0]; v[:3] = row; m[1, 2] = v[3]
    total = np.zeros_like(v[0]); same = total; total += v[1]; total[...] *= v[2]; v = same
    m = m.copy("F"); m.reshape(-1)[0] = v[0]
    np.add(m.T.copy().T, v[0], out=m); m = m * 2; m.reshape(-1)[0] = v[1]
    y = np.zeros_like(v[0]); z = y.reshape(1); z[0] = v[1]; z[[0, 0]] *= v[2:]; v = y * z[0]
    m[0], m[1] = m[1], m[0]; v[0], v[1] = v[1], np.sum(np.sin(m.flat)); m.T[:2] += m[:, :2]
    m = np.broadcast_to(v, (2, 4)).reshape(-1); m[0] = 0.5
""".strip().splitlines()


@pytest.mark.parametrize("source", STATEMENTS, ids=str.strip)
def test_statement(source):
    names = {"np": np, "MASK": MASK}
    exec(f"def fn(m, v): {source}; return m, v", names)
    checks.check_function(names["fn"], *operands())
    ag.jit(names["fn"])(*operands())  # A fallback to eager mode would warn, and so fail the test.


def test_an_overwritten_value_is_discarded():
    def fn(x):
        y = np.sqrt(x)
        y[::-1][1:] = 0.0
        return y.sum()

    assert ag.grad(fn)(np.array([0.0, 0.0, 4.0])).tolist() == [0, 0, 0.25]


def test_an_infinite_part_leaves_the_other_alone():
    z = ag.Tensor(np.array([1 + 2j]))
    z.imag[0] = np.inf
    z.real = 3.0
    assert z.data[0] == complex(3, np.inf)


def test_a_write_to_a_parameter_spares_a_live_pullback():
    w = ag.Parameter(np.ones((8, 2)))
    w[0] = 2.0
    row = w[0]
    _, pull = ag.vjp(lambda x: x * w, np.ones((8, 2)))
    row *= 5.0
    w[0][1] = 7.0
    assert pull(np.ones((8, 2)))[0][0].tolist() == [2, 2]
    assert row.tolist() == w.data[0].tolist() == [10, 7]
    with pytest.raises(ValueError, match="outside the function"):
        w[1] = 0.0
        ag.grad(lambda: row.sum(), w)()


def test_a_hook_on_a_view_of_a_written_array_sees_the_views_below_it():
    def fn(x):
        y = np.zeros_like(x, shape=(8, 3))
        y[2] = x
        row = y[2]
        row.register_hook(lambda g: g * 10)
        return row[1:].sum() + row[0]

    assert ag.grad(fn)(np.ones(3)).tolist() == [10, 10, 10]


def write_element(y, k):
    y[k, 0] = y[k - 1, 0] * 0.5


def write_row(y, k):
    y[k] += y[k - 1]


def write_through_views(y, k):
    y[k][1] = y[k - 1][0] + y.T[1:][0, k - 1 : k].sum()


@pytest.mark.parametrize("mode", [ag.grad, lambda f: lambda x: ag.jvp(f, (x,), (x,))])
@pytest.mark.parametrize("step", [write_element, write_row, write_through_views])
def test_a_write_does_not_copy_its_array(step, mode):
    x, peaks = np.ones((50_000, 2)), []

    def fn(x):
        y = x * 1.0
        step(y, 1)
        step(y, 2)
        tracemalloc.start()
        for k in range(3, 9):
            step(y, k)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        return y.sum()

    mode(fn)(x)
    assert peaks[0] < x.nbytes / 8


VIEWS = "m m.T m[::-1] m[:,1] m[:1] m.T.copy('K') m.diagonal() (m*1j).imag m.T.ravel()".split()


@pytest.mark.parametrize("written", [False, True])
@pytest.mark.parametrize("source", VIEWS)
def test_memory_is_described_as_numpy_would(source, written):
    def described(m):
        if written:
            m[0, 0] = 1.0
        y = eval(source)
        flags = y.flags.c_contiguous, y.flags["F"], y.flags.writeable, np.isfortran(y)
        steps = [step for step, n in zip(y.strides, y.shape, strict=True) if n > 1]
        return flags, steps, y.base is m, np.shares_memory(y, m[1]), np.may_share_memory(y, m)

    assert described(ag.Tensor(operands()[0])) == described(operands()[0])


def test_a_tensor_keeps_its_shape():
    t = ag.Tensor(np.ones(4))
    with pytest.raises(AttributeError, match="reshape"):
        t.shape = (2, 2)
    with pytest.raises(AttributeError, match="resize"):
        t.resize(8)


def test_printing_works_on_a_tracked_tensor_but_saving_does_not():
    m, file = operands()[0], io.BytesIO()

    def fn(t):
        assert np.array2string(t, precision=2) == np.array2string(m, precision=2)
        np.savez(file, value=ag.stop_gradient(t))
        return t.sum()

    ag.grad(fn)(m)
    for save in (lambda t: np.save(io.BytesIO(), t), lambda t: t.tobytes()):
        with pytest.raises(TypeError, match="stop_gradient"):
            ag.grad(save)(m)
    file.seek(0)
    checks.assert_same(np.load(file)["value"], m)
