"""Random programs of views and writes on odd arrays: 0-d, empty, strided, reversed, repeating.

Whether NumPy gives a view or a copy depends on an array's layout, so each run gets arguments that
are laid out afresh. NumPy itself and finite differences are the oracles.
"""

import os
import warnings

import numpy as np
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.lib.stride_tricks import sliding_window_view

import autograd as ag
from tests import checks

SHAPES = [(), (), (1,), (3,), (4,), (0,), (3, 1), (1, 3), (2, 3), (0, 2), (2, 1, 2)]


def _inside(x, step, order="C"):
    whole = np.zeros([abs(step) * n + 1 for n in x.shape], order=order)
    view = whole[(*[slice(None, None, step)] * x.ndim, ...)][(*map(slice, x.shape), ...)]
    view[...] = x
    return view


LAYOUTS = {
    "C": lambda x: np.array(x),
    "F": lambda x: np.array(x, order="F"),
    "part": lambda x: _inside(x, 1),
    "strided": lambda x: _inside(x, 2),
    "reversed": lambda x: np.flip(np.array(np.flip(x))) if x.ndim else np.array(x),
    "odd": lambda x: _inside(x, -3, "F"),
    "scalar": lambda x: np.array(x)[()],
}
MAKERS = """y.ravel(); y.ravel('F'); y.ravel('K'); y.reshape(-1); y.reshape(1, -1); y.reshape(())
    y.reshape(y.shape[::-1]); y.flatten(); y.T; y.squeeze(); y[...]; y[()]; y[None]; y[..., None]
    np.atleast_1d(y); np.atleast_2d(y); np.expand_dims(y, 0); np.flip(y); y.real; y.view()
    y.copy(); np.copy(y); y.astype(float); y.astype(float, copy=False); np.zeros_like(y)
    np.tanh(y); y * 0.5; y.sum(); np.where(y > 0.1, y, 0.5); np.broadcast_to(y, (2, *y.shape))
    np.broadcast_to(y, y.shape); windows(y, 1, 0); y.diagonal(); y[1:]; y[:0]; y[0, ...]
    y[True].copy(); y[False].copy(); y[y > 0.1].copy(); y[y.sum() > 0].copy(); y.take(0)
    np.stack([y, y]); np.cumsum(y); np.roll(y, 1).copy(); np.tile(y, 1); y.flat[:2]"""
WRITES = """y[key] = v; y[key] += v; y[key] *= v; y[...] = v; y += v; y *= np.cos(y); y[()] = v
    y[y > 0.3719] = 0.25; y[y > 0.3719] += v; y[y.sum() > 0] += v; y[True] = v; y[False] = v
    y[1:] += y[:-1]; np.add.at(y, key, v); np.add.at(y, True, v); np.putmask(y, y > 0.1, v)
    np.copyto(y, v, where=y > 0.1); np.multiply(y, v, out=y); y.fill(v); y.flat[0] = v
    np.put(y, [0], v); np.place(y, y > 0.1, v); np.add(y, v, out=y, where=y > 0.1)"""


def _listed(text):
    return [item.strip() for line in text.splitlines() for item in line.split(";")]


@st.composite
def keys(draw, shape):
    key = draw(arrays.basic_indices(shape, allow_newaxis=True, max_dims=4))
    items = list(key) if isinstance(key, tuple) else [key]
    for _ in range(draw(st.sampled_from([0, 0, 1, 2]))):
        flag = draw(st.sampled_from([True, True, False, np.True_, np.array(True)]))
        items.insert(draw(st.integers(0, len(items))), flag)
    return tuple(items)


class Program:
    """A list of steps on the list `x`. A step that NumPy refuses is left out."""

    def __init__(self, draw):
        spec = st.tuples(st.sampled_from(SHAPES), st.sampled_from(list(LAYOUTS)))
        self.specs, self.steps = draw(st.lists(spec, min_size=1, max_size=3)), []
        note(self.specs)
        for _ in range(draw(st.integers(2, 10))):
            x = self.run(*self.arguments())
            k, j = (draw(st.sampled_from(range(len(x))[::-1])) for _ in range(2))
            value = draw(st.sampled_from(["0.75", f"np.sin(x[{j}].sum())", f"x[{j}] * 1"]))
            # NumPy's `add.at` would write even to an array that is read-only.
            if (x[k].flags.writeable or not x[k].ndim) and draw(st.booleans()):
                statement = f"v = {value}; {draw(st.sampled_from(_listed(WRITES)))}; x[{k}] = y"
            else:
                makers = [*_listed(MAKERS), *["y[key] if basic else y[key].copy()"] * 8]
                statement = f"x.append({draw(st.sampled_from(makers))})"
            self._try(f"y = x[{k}]; {statement}", draw(keys(x[k].shape)), x)

    def _try(self, source, key, x):
        basic = not any(np.asarray(item).dtype == bool for item in key)
        names = {"np": np, "windows": sliding_window_view, "key": key, "basic": basic}
        exec(f"def step(x): {source}", names)
        try:
            names["step"](x)
        except (TypeError, ValueError, IndexError, DeprecationWarning):
            return
        note(f"{source}  # key = {key}")
        self.steps.append(names["step"])

    def values(self, seed=0):
        rng = np.random.default_rng(seed)
        return [checks.draw(rng, shape) for shape, _ in self.specs]

    def arguments(self, values=None):
        pairs = zip(self.specs, values or self.values(), strict=True)
        return [LAYOUTS[layout](np.asarray(x)) for (_, layout), x in pairs]

    @property
    def run(self):
        steps = tuple(self.steps)

        def run(*args):
            x = list(args)
            for step in steps:
                step(x)
            return x

        return run


def loss_of(run):
    def loss(*args):
        return sum(np.sum(np.sin(y + 0.3 * k)) for k, y in enumerate(run(*args)))

    return loss


def differences(program, h=1e-6):
    loss, values = loss_of(program.run), program.values()
    slopes = [np.zeros(x.shape) for x in values]
    for x, slope in zip(values, slopes, strict=True):
        for index in np.ndindex(x.shape):
            middle = x[index]
            for sign in (1, -1):
                x[index] = middle + sign * h
                slope[index] += sign * loss(*program.arguments(values)) / (2 * h)
            x[index] = middle
    return slopes


def assert_alike(found, expected):
    """The same types and values, also after a write to each, which shows what shares memory."""
    assert list(map(type, found)) == list(map(type, expected))
    checks.assert_same(found, expected)
    for k, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        if isinstance(theirs, np.ndarray) and theirs.flags.writeable:
            ours[...] = theirs[...] = k + 10
            checks.assert_same(found, expected)


def fuzz(test):
    count = int(os.environ.get("FUZZ_EXAMPLES", "80"))
    options = settings(max_examples=count, phases=[Phase.generate], report_multiple_bugs=False)
    return options(given(st.data())(test))


@fuzz
def test_tensors_give_numpys_values_and_true_derivatives(data):
    program = Program(data.draw)
    run, fresh, slopes = program.run, program.arguments, differences(program)
    loss = loss_of(run)
    checks.assert_same(run(*map(ag.Tensor, fresh())), run(*fresh()))
    expected = loss(*fresh())
    for fn in (loss, ag.recompute(loss)):
        value, gradients = ag.value_and_grad(fn, "all")(*fresh())
        checks.assert_same([value, gradients], [expected, slopes], 1e-6)
    directions = program.values(1)
    along = sum(np.sum(g * v) for g, v in zip(gradients, directions, strict=True))
    checks.assert_same(ag.jvp(loss, fresh(), directions), [expected, along], 1e-10)
    checks.assert_same(ag.jacfwd(loss, "all")(*fresh()), gradients, 1e-10)


@fuzz
def test_jit_gives_numpys_results_whether_it_compiles_or_falls_back(data):
    program, calls = Program(data.draw), []
    run, fresh = program.run, program.arguments

    def with_an_effect(*args):
        calls.append(1)
        return run(*args)

    gradient = ag.grad(loss_of(run), "all")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "jit.* runs eagerly.*(on the data|changes.* calls)")
        for fn in (ag.jit(run), ag.jit(with_an_effect)):
            for scale in (1, 1 + 1e-6):  # Both scales give the same masks.
                ours, theirs = (fresh([scale * x for x in program.values()]) for _ in range(2))
                assert_alike([*fn(*ours), *ours], [*run(*theirs), *theirs])
        assert len(calls) == 2
        inside = [ag.grad(loss_of(ag.jit(fn)), "all") for fn in (run, with_an_effect)]
        for fn in (ag.jit(gradient), *inside):
            checks.assert_same(fn(*fresh()), gradient(*fresh()))


@fuzz
def test_vmap_equals_a_loop_also_inside_jit(data):
    program = Program(data.draw)
    run = program.run

    def batches():
        pairs = zip(program.specs, program.values(), strict=True)
        return [LAYOUTS[layout](np.stack([x, x * (1 + 1e-6)])) for (_, layout), x in pairs]

    try:
        expected = ag.vmap(run)(*batches())
    except TypeError as error:  # A batch cannot decide a branch, and has no 0-d arrays.
        assert "batched value" in str(error) or "scalar" in str(error)
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "jit.* runs eagerly.*on the data")
        compiled = ag.jit(ag.vmap(run))
        for _ in range(2):
            assert_alike(compiled(*batches()), [y.copy() for y in expected])
    if all(np.ndim(y) for y in run(*program.arguments())):
        looped = [run(*example) for example in zip(*batches(), strict=True)]
        checks.assert_same(expected, [np.stack(ys) for ys in zip(*looped, strict=True)])


def test_a_single_boolean_selects_everything_or_nothing():
    assert ag.grad(lambda x: np.sum(x[x > 0] ** 2) + np.sum(x[x > 0]))(2.0) == 5
    assert ag.grad(lambda x: np.sum(x[x > 0] ** 2) + x)(-2.0) == 1


def test_an_empty_slice_of_a_view_of_a_written_array_without_axes():
    def f(x):
        v = np.atleast_1d(x)
        x[...] = 2 * x
        v[1:] += v[:-1]
        return v.sum()

    assert ag.grad(f)(np.array(2.0)) == 2


def test_putmask_converts_a_scalar_as_assignment_does():
    def f(x):
        y = x.astype(np.float32)
        np.putmask(y, y > 2, x.sum())
        return y.sum()

    assert ag.grad(f)(np.array([1.0, 2.0, 3.0])).tolist() == [2, 2, 1]


@pytest.mark.parametrize(
    "repeat",
    [
        lambda row: np.broadcast_to(row, (5000, 1000)),
        lambda row: sliding_window_view(row, 500),
        lambda row: np.broadcast_to(row[::-2, None], (500, 300)),
    ],
)
def test_a_small_array_behind_a_large_view_may_be_reused(repeat):
    def f(w):
        row, total = np.ones(1000), 0
        for k in (1, 3):
            row[k] = 5
            total = total + np.sum(w * repeat(row))
        return total

    assert ag.grad(f)(1.0) == f(1.0)


@pytest.mark.parametrize("wrap", [lambda fn: fn, ag.jit], ids=["eager", "jit"])
def test_each_example_writes_to_its_own_copy_of_a_shared_argument(wrap):
    def f(a, b):
        a[b < 0] = 0
        return a * b

    shared, batch = ag.Tensor(np.array([1.0, 2.0])), np.array([[1.0, -1.0], [-1.0, 3.0]])
    fn = wrap(ag.vmap(f, (None, 0)))
    for _ in range(2):
        assert fn(shared, batch).tolist() == [[1, 0], [0, 6]] and shared.tolist() == [1, 2]


def test_a_new_axis_does_not_change_the_layout_of_a_copy():
    def f(x):
        y = np.copy(x[None])
        y.ravel()[0] = 0  # This is a copy, because `y` is in Fortran order.
        return y.sum()

    x = np.ones((2, 3), order="F")
    assert ag.value_and_grad(f)(x)[0] == f(x) == 6


def test_the_batch_axis_does_not_change_the_layout_of_a_result():
    def f(y):
        both = np.stack([y, y])
        both.ravel("F")[0] = 0.75
        return both

    batch = LAYOUTS["odd"](np.arange(6.0).reshape(2, 3, 1))
    checks.assert_same(ag.vmap(f)(batch), np.stack([f(y) for y in batch]))


@pytest.mark.parametrize("key", [np.s_[:, ::2], np.s_[::-1, :3], np.s_[:, :3]])
def test_an_argument_with_gaps_keeps_them_under_as_strided(key):
    def f(w):
        row = np.lib.stride_tricks.as_strided(w, w.shape[-1:], w.strides[-1:])
        w *= 2  # The row sees this.
        w.ravel()[:] = 0  # This writes to a copy.
        return np.sum(w**2) + np.sum(row**3)

    def fresh():
        return np.arange(12.0).reshape(2, 6)[key]

    value, gradient = ag.value_and_grad(f)(fresh())
    assert value == f(fresh()) == ag.jit(f)(fresh())
    np.testing.assert_allclose(gradient, 8 * fresh() + 24 * fresh() ** 2 * [[1], [0]])
