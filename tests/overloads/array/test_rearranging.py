"""Reshaping, gathering and padding, compared with NumPy and with finite differences."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view  # noqa: F401

import autograd as ag
from tests import checks

SHAPES = {"s": (), "v": (4,), "m": (2, 3), "t": (2, 1, 3)}
ROWS = np.array([[2, 0, 2], [1, 1, -1]])

# Each line is one case: an expression in the arrays that `SHAPES` names.
CALLS = """
    np.ravel(m), m.ravel("F"), m.T.ravel("K"), m.T.ravel("A"), m.T.flatten(), v[::2].ravel()
    np.squeeze(t), t.squeeze(1), np.expand_dims(s, (0, 1)), np.expand_dims(t, -1)
    np.moveaxis(t, (0, 1), (-1, 0)), np.rollaxis(t, 2, 1), t.mT, np.linalg.matrix_transpose(t)
    np.flip(m), np.flip(m, -1), np.fliplr(m), np.flipud(m), np.flip(s)
    [np.rot90(m, k) for k in range(-1, 3)], np.rot90(t, 1, (2, 0))
    np.roll(m, 2), np.roll(m, (1, -4), (0, 1)), np.roll(m, (1, 1), 1), np.roll(m, 0, 0)
    np.roll(m, v.argmax()), np.roll(m, (v.argmin(), 1), (1, 0)), np.roll(m, v.argmin(), (0, 1))
    np.atleast_1d(s), np.atleast_2d(s, v), np.atleast_3d(v), np.broadcast_arrays(s, v, 2.0)
    np.hstack([v, s, 1.0]), np.hstack(m), np.vstack([v, v]), np.dstack([m, m])
    np.column_stack([v, v * v]), np.column_stack([m, v[:2]]), np.hstack((m, m), dtype=complex)
    np.block([[m, v[:2, None]], [v]]), np.block([s, 2.0]), np.block(s)
    np.split(v, 2), np.split(v, [1, 3, 9]), np.array_split(m, 2, 1), np.unstack(m, axis=-1)
    np.hsplit(v, 2), np.hsplit(m, [1]), np.vsplit(m, 2), np.dsplit(t, 3)
    np.take(m, [5, 0, 0]), m.take(1, 1), m.take([-7, 4], 1, mode="wrap"), m.take(9, mode="clip")
    np.take_along_axis(m, ROWS, 1), np.take_along_axis(m, ROWS[0], None)
    np.repeat(m, 2), m.repeat(2, 0), m.repeat([0, 2, 1], 1), np.repeat(s, 3), m.repeat(1)
    np.tile(m, 2), np.tile(m, (2, 1, 2)), np.tile(s, 2), np.tile(m, (1, 0))
    m.diagonal(1), np.diagonal(t, -1, 0, 2), np.linalg.diagonal(t, offset=1)
    np.append(m, s), np.append(m, m, 0), np.delete(m, [0, 2], 1), np.delete(m, slice(1, 3))
    np.insert(m, 1, v[:2], 1), np.insert(v, [0, 4, 0], s), np.insert(m, [1], [[7], [8]], 1)
    np.resize(v, (3, 3)), np.resize(v, 3), np.resize(v[:0], 2)
    np.compress([True, False], m, 0), m.compress([0, 1, 1]), np.extract(ROWS > 0, m)
    sliding_window_view(v, 2), sliding_window_view(m, (2, 2)), sliding_window_view(m, 3, -1)
    np.pad(m, 1), np.pad(m, ((0, 1), (2, 0)), constant_values=1.5), np.pad(s, 1)
    np.pad(m, 1, constant_values=((1, 2), (3, 4))), np.pad(m, (1, 2), constant_values=(4, 5))
    [np.pad(m, ((3, 1), (0, 7)), mode) for mode in ("edge", "wrap", "reflect", "symmetric")]
    [np.pad(m, ((3, 1), (5, 7)), mode, reflect_type="odd") for mode in ("reflect", "symmetric")]
    [np.pad(m, (1, 2), mode, stat_length=(2, 9)) for mode in ("maximum", "minimum", "mean")]
    np.pad(m, (2, 3), "linear_ramp", end_values=(1, -2)), np.pad(m, (0, 1), "linear_ramp")
    np.pad(v, 2, "median"), np.pad(v, (2, 1), lambda y, widths, axis, _: y[:2].fill(y[3]))
    np.diag(v, -1), np.diag(m, 1), np.diagflat(m), np.tril(m, -1), np.triu(t, 1), np.tril(v)
    m[np.triu_indices_from(m)], m[np.ix_([0], [2, 1])], m[np.unravel_index(m.argmax(), m.shape)]
    m[np.ix_([True, False], np.argsort(v[:3]))], m[np.ix_([], np.argsort(v[:3]))]
    np.linspace(s, v, 3, axis=1), np.linspace(2, s, 4, False, True), np.linspace(s, 1, 1)
    np.logspace(s, 1, 3, base=v * v), np.logspace(0, v, 2, axis=-1), np.linspace(s, 1j, 0)
    np.geomspace(-v * v, -2, 4), np.geomspace(1j, s, 3, endpoint=False)
    np.meshgrid(v, m), np.meshgrid(v, s, v, indexing="ij", sparse=True), np.meshgrid(v, copy=False)
    np.apply_along_axis(np.diag, 1, m), np.apply_along_axis(np.sum, 0, t), m.copy("F"), m.conj()
    np.apply_over_axes(np.sum, t, (0, -1)), np.full_like(m, s), np.ones_like(t, int, shape=2)
""".strip().splitlines()


def function_of(source):
    """The expression `source` as a function of the arrays that it names, and samples of them."""
    used = compile(source.strip(), "", "eval")
    names = {*used.co_names, *[n for c in used.co_consts for n in getattr(c, "co_names", ())]}
    names = sorted(names & SHAPES.keys())
    rng = np.random.default_rng(0)
    fn = eval(f"lambda {', '.join(names)}: ({source})")
    return fn, [checks.draw(rng, SHAPES[name]) for name in names]


@pytest.mark.parametrize("source", CALLS, ids=str.strip)
def test_call(source):
    fn, xs = function_of(source)
    checks.check_function(fn, *xs, order=1)


@pytest.mark.parametrize("source", CALLS, ids=str.strip)
def test_a_write_to_the_operand_shows_exactly_where_numpy_gives_a_view(source):
    fn, xs = function_of(source)

    def after_a_write(*operands):
        results = fn(*operands)
        for x in operands:
            if x.ndim:
                x += 1.0
        return results

    tensors = [ag.Tensor(x.copy()) for x in xs]
    checks.assert_same(after_a_write(*tensors), after_a_write(*xs))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "source",
    """np.take(m,[0,2],1) np.repeat(m,2,0) np.repeat(m,[1,2,1],1) np.delete(m,1,1) np.tile(m,2)
    np.delete(np.tile(m,2),[1,2],1) np.insert(m,1,0,1) np.pad(m,1) np.pad(m,1,"edge")
    np.roll(m,1,1) np.zeros_like(m) np.copy(m) m.astype(complex) np.stack([m,m])""".split(),
)
def test_a_new_array_has_numpys_layout_so_that_the_same_reshapes_are_views(source, order):
    m = np.ones((2, 3), order=order)
    found, expected = (eval(source, {"np": np, "m": x}) for x in (ag.Tensor(m), m))
    assert found.flags.c_contiguous == expected.flags.c_contiguous


@pytest.mark.parametrize("trim", ["f", "b", "fb"])
@pytest.mark.parametrize("mask", [[0, 1, 0, 1, 0], [0, 0, 0, 0, 0]])
def test_trim_zeros(mask, trim):
    x = np.arange(1.0, 6.0)
    checks.check_function(lambda x: np.trim_zeros(x * mask, trim), x, batches=False)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
@pytest.mark.parametrize("mode", ["constant", "mean", "median", "linear_ramp", "reflect"])
def test_padding_keeps_the_dtype_and_rounds_as_numpy_does(mode, dtype):
    x = np.array([[1, -4, 6], [2, 9, -7]], dtype)
    checks.assert_same(np.pad(ag.Tensor(x), (3, 4), mode), np.pad(x, (3, 4), mode))
